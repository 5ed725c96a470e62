import re
from itertools import product

import pandas as pd
import pytest

from tests.tabular.test_reading import document, refusal, run, written

SYSTEMS = [f"model{letter}" for letter in "ABCDEFG"]
HEADER = "rater,item,system,criterion,score\n"
RATINGS = HEADER + "ann,1,A,x,1\nbob,2,a,X,4\nann,1,A,y,5\nann,3,=B,x,2\nbob,4,=B,y,\n"


@pytest.fixture
def items(tmp_path):
    rows = [[at, SYSTEMS[at // 30], f"run {at // 30}", f"<b>text {at}</b>"] for at in range(210)]
    return written(tmp_path / "items.csv", [["id", "system", "folder", "text"], *rows])


def packets(items, out, *options):
    document("ratings", "assign", items, "--out", out, *options)
    return {path.stem: path.read_text() for path in (out / "packets").iterdir()}


def test_packets_deal_items_once_and_hide_their_systems(items, tmp_path):
    pages = packets(items, tmp_path / "study")
    key = pd.read_csv(tmp_path / "study" / "key.csv", index_col="item")
    assert len(pages) == 19
    dealt = set()
    for rater, page in pages.items():
        assert not re.search(r"model[A-G]|run \d|<b>", page)
        found = re.findall(r"Item (\S+)</h2>.*?&lt;b&gt;text (\d+)", page, re.DOTALL)
        assert len(found) == 10
        for item, number in found:
            assert key.loc[item].tolist() == [SYSTEMS[int(number) // 30], rater, int(number) + 2]
            dealt.add(number)
    assert len(dealt) == 190
    assert key.sort_index().system.tolist() != sorted(key.system)


def test_the_seed_decides_the_deal(items, tmp_path):
    first = packets(items, tmp_path / "first", "--raters", 2)
    assert first == packets(items, tmp_path / "again", "--raters", 2)
    assert first != packets(items, tmp_path / "other", "--raters", 2, "--seed", 1)


def test_a_text_that_names_its_system_is_reported(tmp_path):
    path = written(tmp_path / "items.csv", "system,text\nfoo,I am Foo\nfoo,food\nbar,hi\nbar,ho\n")
    options = ["--raters", 2, "--per-rater", 2, "--out", tmp_path / "study"]
    assert "own system on lines '2'." in run("ratings", "assign", path, *options).stderr


def test_assign_refuses(items, tmp_path):
    command = ["ratings", "assign", items, "--out", tmp_path / "study"]
    assert "need 220 items" in refusal(*command, "--raters", 22)
    assert "cannot be shown" in refusal(*command, "--show", "system")
    assert "name of its own" in refusal(*command, "--criterion", "x", "--criterion", "X")
    assert "not an empty folder" in refusal(*command[:-1], tmp_path)
    assert not (tmp_path / "study").exists()


def test_answers_come_back_through_the_key(items, tmp_path):
    answers = []
    for rater, page in packets(items, tmp_path / "study", "--points", 7).items():
        found = re.findall(r"Item (\S+)</h2>.*?text (\d+)", page, re.DOTALL)
        rows = [[rater, item, "x", int(number) // 30 + 1] for item, number in found]
        header = ["rater", "item", "criterion", "score"]
        answers.append(written(tmp_path / f"{rater}.csv", [header, *rows]))
    command = ["ratings", "summarize", *answers, "--points", 7]
    found = document(*command, "--key", tmp_path / "study" / "key.csv")
    assert found["means"] == {system: {"x": at + 1} for at, system in enumerate(SYSTEMS)}
    assert "--key" in refusal(*command)
    packets(items, tmp_path / "other", "--seed", 1)
    assert "not in the key" in refusal(*command, "--key", tmp_path / "other" / "key.csv")


def test_an_item_written_as_a_float_is_found_in_the_key(tmp_path):
    key = written(tmp_path / "key.csv", "item,system\n1.0,A\n")
    answers = written(tmp_path / "answers.csv", "rater,item,score\nann,1,3\n")
    assert document("ratings", "summarize", answers, "--key", key)["means"] == {"A": {"score": 3}}


def test_means_and_counts(tmp_path):
    command = ["ratings", "summarize", written(tmp_path / "ratings.csv", RATINGS)]
    found = document(*command, "--means", means := tmp_path / "means.csv")
    assert found["means"] == {"A": {"x": 2.5, "y": 5}, "=B": {"x": 2, "y": None}}
    assert found["counts"] == {"A": {"x": 2, "y": 1}, "=B": {"x": 1, "y": 0}}
    assert means.read_text() == "system,x,y\nA,2.5,5.0\n'=B,2.0,\n"
    printed = run(*command)
    assert "2.50 (2)" in printed.stdout
    assert "without a score, on lines '6'" in printed.stderr
    assert "overwrite" in refusal(*command, "--means", command[-1])


def test_options_name_the_columns(tmp_path):
    path = written(tmp_path / "ratings.csv", "a,b,c,d,e\nann,1,A,x,3\nann,2,B,x,4\n")
    names = zip(HEADER.strip().split(","), "abcde", strict=True)
    command = ["ratings", "summarize", path, *(f"--{name}-column={to}" for name, to in names)]
    assert document(*command)["means"] == {"A": {"x": 3}, "B": {"x": 4}}


def test_careless_raters_are_flagged_and_stay_until_excluded(tmp_path):
    habits = {f"careful {at}": lambda quality, item: quality for at in range(4)}
    habits["timid"] = lambda quality, item: 3 + item % 2
    habits["reversed"] = lambda quality, item: 6 - quality
    rows = [
        f"{rater},{item},S{quality},x,{habits[rater](quality, item)}\n"
        for rater, quality, item in product(habits, range(1, 6), range(4))
    ]
    command = ["ratings", "summarize", written(tmp_path / "ratings.csv", HEADER + "".join(rows))]
    found = document(*command)
    assert sorted(found["flagged_raters"]) == ["reversed", "timid"]
    assert "only 3 and 4" in found["flag_reasons"]["timid"]
    assert found["means"]["S1"]["x"] == pytest.approx((4 + 3.5 + 5) / 6)
    found = document(*command, "--exclude", "Timid", "--exclude", "reversed")
    assert (found["means"]["S1"]["x"], found["flagged_raters"]) == (1, [])
    assert "Did you mean 'timid'" in refusal(*command, "--exclude", "timd")


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("ann,1,A,x,6\n", "line 2: the score 6 is outside the scale"),
        ("ann,1,A,x,0\n", "outside the scale"),
        ("ann,1,A,x,good\n", "'good' in column 'score' is not a number"),
        ("ann,1,A,x,3\nAnn,1,A,x,4\n", "line 3: 'ann' has already rated item '1'"),
        ("ann,1,,x,3\n", "column 'system' is empty"),
        ("ann,1,A,x,3\nann,2,A.,x,3\n", "line 3: 'A.' may be a slip for 'A'"),
        ("ann,1,A,x,\n", "no row has a score"),
    ],
)
def test_bad_ratings(tmp_path, rows, cause):
    assert cause in refusal("ratings", "summarize", written(tmp_path / "r.csv", HEADER + rows))
