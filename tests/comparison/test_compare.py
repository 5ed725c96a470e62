"""The compare and correlate commands."""

import numpy as np
import pytest
from scipy import stats

from ray_imitation.comparison.agreement import agreement
from tests.tabular.test_reading import document, refusal, run, written

ORIGINAL = "system,x,y\na,1,2\nb,2,1.2\nc,3,5\nd,4,3\n"


@pytest.fixture
def original(tmp_path):
    return written(tmp_path / "original.csv", ORIGINAL)


def test_richters_replication(shared_data):
    paths = [shared_data / f"richter_{name}.csv" for name in ("original", "replication")]
    found = document("compare", *paths)
    assert found["overall"]["n"] == 28
    assert found["overall"]["spearman"] == pytest.approx(0.665, abs=5e-4)
    assert found["overall"]["pearson"] == pytest.approx(0.691, abs=5e-4)
    assert found["mean_absolute_deviation"] == pytest.approx(0.47, abs=5e-3)
    assert len(found["large_differences"]) == 2
    for row in ("C2T", "C2T_char"):
        assert found["rows"][row]["spearman"] == pytest.approx(-0.2)
    printed = run("compare", *paths)
    assert "0.665*" in printed.stdout
    assert "14% of the original's mean" in printed.stdout
    assert "n below 10" in printed.stderr


def test_richters_metrics(shared_data):
    paths = [shared_data / f"richter_{name}.csv" for name in ("original", "metrics")]
    found = document("correlate", *paths)
    row = [found["spearman"]["non-redun"][name] for name in ("METEOR", "ROUGE_L", "CIDEr")]
    assert row == pytest.approx([0.829, 0.943, 0.943], abs=5e-4)
    assert found["missing_rows"]["richter_metrics"] == ["reference"]


def test_cells_are_matched_by_name(original, tmp_path):
    other = written(tmp_path / "other.csv", ",Y,X\nD,3,4\nc,3,2\nB,2.2,3\na,2,1\n")
    found = document("compare", original, other)
    before, after = [1, 2, 2, 1.2, 3, 5, 4, 3], [1, 2, 3, 2.2, 2, 3, 4, 3]
    assert found["overall"]["spearman"] == pytest.approx(stats.spearmanr(before, after).statistic)
    assert found["overall"]["pearson_p"] == pytest.approx(stats.pearsonr(before, after).pvalue)
    assert found["columns"]["x"]["spearman"] == pytest.approx(0.8)
    assert found["rows"]["a"]["spearman"] is None
    assert found["mean_absolute_deviation"] == pytest.approx(5 / 8)
    assert found["relative_deviation"] == pytest.approx(5 / 21.2)
    # 2.2 − 1.2 is a little over 1 in floating point.
    assert [(each["row"], each["difference"]) for each in found["large_differences"]] == [("c", -2)]
    assert len(document("compare", original, other, "--threshold", 0.5)["large_differences"]) == 4


def test_cv_star_by_hand(tmp_path):
    """For 4 and 5: s = 0.7071, s / c4 = 0.8862, which is 19.694% of 4.5; times 1 + 1/8."""
    one = written(tmp_path / "one.csv", "system,x\na,4\nb,3\nc,1\n")
    other = written(tmp_path / "other.csv", "system,x\na,5\nb,3\nc,1\n")
    found = document("compare", one, other)
    assert found["cv_star_cells"]["a"]["x"] == pytest.approx(22.156, abs=1e-3)
    assert found["cv_star"] == pytest.approx(22.156 / 3, abs=1e-3)
    shifted = document("compare", one, other, "--lowest", 1)
    assert shifted["cv_star"] == pytest.approx(found["cv_star"] * 4.5 / 3.5)
    assert "below the lowest" in refusal("compare", one, other, "--lowest", 2)


@pytest.mark.parametrize(
    ("row", "n"), [("Total,10,11.2", 8), ("Mean,2.5,2.8", 8), ("Mean,1,1", 10)]
)
def test_a_row_that_sums_up_the_others_is_left_out(tmp_path, row, n):
    path = written(tmp_path / "scores.csv", f"{ORIGINAL}{row}\n")
    assert document("compare", path, path)["overall"]["n"] == n


def test_what_does_not_match_is_reported(original, tmp_path):
    other = written(tmp_path / "other.csv", "system,x,z,note\na,1,1,ok\nb,,1,\nc,3,1,\ne,4,1,\n")
    told = run("compare", original, other).stderr
    for part in ("original: 'd'", "replication: 'e'", "'y'", "'z'", "'b / x'", "'note'"):
        assert part in told
    assert document("compare", original, other)["overall"]["n"] == 2


def test_compare_refuses(original, tmp_path):
    turned = written(tmp_path / "turned.csv", ",a,b\nx,1,2\ny,2,1\n")
    assert "as rows what the other has as columns" in refusal("compare", original, turned)
    assert "threshold" in refusal("compare", original, original, "--threshold", "nan")


def test_few_scores_get_an_exact_p():
    assert agreement([1, 2, 3], [1, 2, 4]).spearman_p == pytest.approx(2 / 6)
    # Of the 120 orders, 4 are as high as this one, and none is as low as its negative.
    assert agreement([1, 2, 3, 4, 4], [1, 1, 2, 3, 4]).spearman_p == pytest.approx(2 * 4 / 120)


def test_equal_scores_have_no_correlation():
    assert "all equal" in agreement([0.1 + 0.2, 0.3, 0.3], [1, 2, 3]).reason


def test_correlate_joins_by_name_and_excludes(tmp_path):
    scores = np.random.default_rng(0).random((12, 3))
    rows = [[f"s{at}", *row] for at, row in enumerate(scores.tolist())]
    human = written(tmp_path / "human.csv", [["", "x", "y"], *(row[:3] for row in rows)])
    auto = written(tmp_path / "auto.csv", [["", "x"], *(row[::3] for row in rows[:0:-1])])
    found = document("correlate", human, auto, "--exclude", "S1")
    assert found["rows"] == [f"s{at}" for at in range(2, 12)]
    assert list(found["n"]) == ["human: x", "y", "auto: x"]
    expected = {"spearman": stats.spearmanr(scores[2:])[0], "pearson": np.corrcoef(scores[2:].T)}
    for kind, matrix in expected.items():
        assert np.allclose([list(row.values()) for row in found[kind].values()], matrix)
    assert "missing from auto: 's0'" in run("correlate", human, auto).stderr


def test_a_gap_lowers_only_its_own_n(tmp_path):
    path = written(tmp_path / "gaps.csv", "s,x,y,z\na,1,1,1\nb,2,3,NA\nc,3,2,2\nd,4,4,3\n")
    assert document("correlate", path)["n"]["x"] == {"x": 4, "y": 4, "z": 3}
    assert "0.80 (4)" in run("correlate", path).stdout


def test_correlate_refuses(original):
    assert "No table has a row 'z'" in refusal("correlate", original, "--exclude", "z")
    assert "needs 3 rows" in refusal("correlate", original, "--exclude", "a", "--exclude", "b")
    assert ".png" in refusal("correlate", original, "--heat-map", "map.txt")


def test_the_heat_map_shows_names_as_text(tmp_path):
    path = written(tmp_path / "scores.csv", ORIGINAL.replace("x", r"$\nothing$"))
    assert run("correlate", path, "--heat-map", tmp_path / "new" / "map.png").exit_code == 0
    assert (tmp_path / "new" / "map.png").read_bytes().startswith(b"\x89PNG")
