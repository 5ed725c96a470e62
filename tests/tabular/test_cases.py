"""Files in the shapes that researchers bring. The right values are SciPy's, or worked by hand."""

import ast
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ray_imitation import InputError
from ray_imitation.metrics import DoubtfulInputWarning, bosdis, posdis, topsim
from tests.tabular.test_reading import document, read_language, refusal, run, written

CASES = Path(__file__).parents[1] / "data" / "cases"
PERFECT = pytest.approx([1, 1, 1])


@pytest.fixture(autouse=True)
def in_the_cases_folder(monkeypatch):
    monkeypatch.chdir(CASES)


def three(found):
    return [found[name] for name in ("topsim", "posdis", "bosdis")]


def measured(meanings, messages, **marks):
    return [measure(meanings, messages, **marks) for measure in (topsim, posdis, bosdis)]


def test_an_object_printed_as_a_list_is_split():
    file = "01_object_in_one_cell.csv"
    assert three(document("score", file, "--attributes", "object", "--eos", 0)) == PERFECT
    assert "column 'game' counts as an attribute" in run("score", file).stderr
    table = pd.read_csv(file)
    for objects in (table["object"], table[["object"]]):
        assert measured(objects, table.message, eos=0) == PERFECT


@pytest.mark.parametrize(
    "cell", ["[{} {}]", "({}, {})", "tensor([{}., {}.])", "['dark {}', '{}']", "[np.int64({}), {}]"]
)
def test_lists_as_each_library_prints_them(tmp_path, cell):
    rows = [[at, cell.format(*pair), "x"] for at, pair in enumerate(product(range(3), range(4)))]
    language = read_language(written(tmp_path / "a.csv", [["id", "object", "message"], *rows]))
    assert [len(set(column)) for column in zip(*language.meanings, strict=True)] == [3, 4]


def test_attributes_joined_in_one_cell(tmp_path):
    file = "01b_object_in_one_cell_once.csv"
    assert "--attribute-separator ';'" in run("score", file).stderr
    assert document("score", file, "--attribute-separator", ";")["topsim"] == pytest.approx(1)
    assert "no attribute's cell has '|'" in refusal("score", file, "--attribute-separator", "|")
    short = written(tmp_path / "a.csv", "meaning,message\nred box,ka\nred,ke\n")
    assert "line 3: 'red'" in refusal("score", short, "--attribute-separator", " ")
    table = pd.read_csv(file)
    with pytest.warns(DoubtfulInputWarning, match="split each at ';'"):
        topsim(table.meaning, table.message)


def test_python_reads_the_strings_that_score_reads():
    table, right = pd.read_csv("02_printed_lists.csv"), pytest.approx([0.4569, 0.2892, 0], abs=5e-5)
    assert three(document("score", "02_printed_lists.csv", "--eos", 0)) == right
    for messages in (table.message, table.message.map(ast.literal_eval)):
        assert measured(table[["a", "b", "c"]], messages, eos=0) == right
    floats = [str(np.array(ast.literal_eval(text), float)) for text in table.message]
    assert measured(table[["a", "b", "c"]], floats, eos=0) == right


def test_one_hots_of_single_symbols_are_pointed_out(tmp_path):
    meanings = np.array(list(product(range(4), range(3))))
    symbols = meanings[:, 0] % 2 * 2 + (meanings[:, 1] == 0)
    for one_hots in (np.eye(4)[symbols], np.eye(4, dtype=int)[symbols]):
        with pytest.warns(DoubtfulInputWarning, match=r"argmax\(-1\)"):
            posdis(meanings, one_hots)
        assert posdis(meanings, one_hots.argmax(-1)) == pytest.approx(0.0426, abs=5e-5)
    rows = [[*meaning, row] for meaning, row in zip(meanings, one_hots, strict=True)]
    path = written(tmp_path / "a.csv", [["a", "b", "message"], *rows])
    assert "write its index" in run("score", path).stderr


def test_symbols_joined_by_a_mark(tmp_path):
    assert "--symbol-separator -" in refusal("score", "03_dashes.csv")
    assert three(document("score", "03_dashes.csv", "--symbol-separator", "-")) == PERFECT
    assert "has no '_'" in refusal("score", "03_dashes.csv", "--symbol-separator", "_")
    table = pd.read_csv("03_dashes.csv")
    with pytest.raises(InputError, match="Give lists of symbols"):
        topsim(table[["a", "b", "c"]], table.message)
    table["message"] = table.message.str.translate(str.maketrans("123", "kam"))
    with pytest.warns(DoubtfulInputWarning, match="'-' too"):
        topsim(table[["a", "b", "c"]], table.message)
    table.to_csv(path := tmp_path / "syllables.csv", index=False)
    assert "--symbol-separator -" in run("score", path).stderr


@pytest.mark.parametrize("options", [[], ["--attributes", "colour,shape"]])
def test_several_languages_in_one_file(options):
    command = ["score", "04_several_participants.csv", *options]
    told = run(*command).stderr
    assert "objects recur with other messages" in told
    assert "--by participant" in told
    languages = document(*command, "--by", "Participant")["languages"]
    assert {name: found["topsim"] for name, found in languages.items()} == pytest.approx(
        {"1": 1, "2": 1, "3": 1}
    )
    assert languages["2"] == document(*command, "--where", "participant=2")
    printed = run(*command, "--by", "participant")
    assert (printed.stdout.count("1.0000"), printed.stderr) == (9, "")


def test_tables_of_runs_need_no_row_names():
    with_topsim = document("correlate", "05_no_row_names.csv")["spearman"]["topsim"]
    assert with_topsim == pytest.approx({"topsim": 1, "accuracy": 0.9515, "posdis": 0.6364}, 1e-4)
    found = document("correlate", "05b_no_row_names_repeats.csv")["spearman"]
    assert found["noise"] == pytest.approx({"speaker": 0.239, "noise": 1, "topsim": -0.8857}, 3e-4)


def test_tables_that_are_matched_need_row_names(tmp_path):
    runs = "05_no_row_names.csv"
    assert "'topsim' is taken for the rows' names" in run("compare", runs, runs).stderr
    assert "--row-names" in refusal("correlate", runs, "05b_no_row_names_repeats.csv")
    last = written(tmp_path / "a.csv", "x,y,system\n1,2,a\n2,1,b\n3,5,c\n")
    assert list(document("compare", last, last, "--row-names", "system")["rows"]) == ["a", "b", "c"]


def test_ratings_with_a_column_for_each_criterion():
    command = ["ratings", "summarize", "08_column_per_criterion.csv"]
    advice = "--criterion-columns fluency --criterion-columns relevance"
    assert advice in refusal(*command)
    assert document(*command, *advice.split())["means"] == {
        "A": {"fluency": 4, "relevance": 3.5},
        "B": pytest.approx({"fluency": 13 / 6, "relevance": 16 / 6}),
    }


def test_ratings_of_one_criterion(tmp_path):
    command = ["ratings", "summarize", "08b_one_criterion.csv"]
    assert document(*command)["means"] == {"A": {"score": 4}, "B": {"score": pytest.approx(13 / 6)}}
    assert "no column 'aspect'" in refusal(*command, "--criterion-column", "aspect")
    path = written(tmp_path / "a.csv", "rater,item,system,aspect,score\nx,1,A,p,1\nx,2,A,q,5\n")
    assert "If one of 'aspect' names the criteria" in run("ratings", "summarize", path).stderr


def test_a_scale_may_start_anywhere():
    command = ["ratings", "summarize", "08c_zero_to_100.csv", "--points", 100]
    assert "line 3: the score 0 is outside the scale, 1 (--lowest)" in refusal(*command)
    assert document(*command, "--lowest", 0)["means"] == {
        "A": {"fluency": 90},
        "B": {"fluency": 15},
    }
    assert "must be below" in refusal(*command, "--lowest", 100)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("ratings summarize 08d_survey.csv", "a row for each rater. Two layouts are read"),
        ("score 10_headerless.txt", "the header is missing"),
        ("score 10b_messages_only.jsonl", "the meanings are missing"),
        ("score 15_one_stray_byte.csv --encoding utf-8", "line 1: the byte 0xE4"),
        ("score 15_one_stray_byte.csv --encoding klingon", "klingon is unknown"),
    ],
)
def test_a_refusal_gives_the_right_reason(line, cause):
    assert cause in refusal(*line.split())


def test_an_encoding_that_is_not_unicode_is_named():
    told = run("score", "15_one_stray_byte.csv").stderr
    assert "read as Windows-1252" in told
    assert "--encoding" in told
    assert run("score", "02_printed_lists.csv", "--eos", 0).stderr == ""


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("score {}", "люди,message\n1,юг\n2,щи\n"),
        ("compare {} {}", "s,люди\na,1\nb,2\n"),
        ("correlate {}", "s,люди,x\na,1,1\nb,2,3\nc,3,2\n"),
        ("ratings summarize {}", "rater,item,system,score\nx,1,люди,3\n"),
        ("ratings assign {} --raters 1 --per-rater 1 --out {}.d", "system,t\nлюди,люди\nb,x\n"),
    ],
)
def test_every_command_takes_an_encoding(tmp_path, line, text):
    (path := tmp_path / "a.csv").write_bytes(text.encode("cp1251"))
    words = [word.format(path) for word in line.split()]
    found = document(*words, "--encoding", "cp1251")
    assert "люди" in (Path(found["key"]).read_text("utf-8") if "key" in found else str(found))


@pytest.mark.sweep  # draws a figure
def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    document(
        "ratings", "assign", CASES / "09_items.csv", "--raters=2", "--per-rater=2", "--out=~/s"
    )
    document("ratings", "summarize", CASES / "08b_one_criterion.csv", "--means=~/means.csv")
    document("compare", "~/means.csv", "~/means.csv")
    document("correlate", CASES / "05_no_row_names.csv", "--heat-map=~/m.png")
    assert {path.name for path in home.iterdir()} >= {"s", "means.csv", "m.png"}
    assert list(tmp_path.iterdir()) == [home]


def test_a_grid_of_meanings_is_to_be_flattened():
    grids = np.random.default_rng(0).integers(0, 2, (12, 2, 3))
    with pytest.raises(InputError, match="flatten"):
        topsim(grids, grids[:, 0])
    assert topsim(grids.reshape(12, -1), grids[:, 0]) == pytest.approx(0.7302, abs=5e-5)
