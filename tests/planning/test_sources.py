"""Experts that were not trained in this sweep."""

import shutil

import numpy as np
import pandas as pd
import pytest

from ray_imitation import InputError, load_results, run_sweep
from ray_imitation.planning.expert_sources import import_experts
from ray_imitation.spec.grid import load_sweep
from tests.support.trials import smoke_with


@pytest.fixture
def language(smoke_run):
    return pd.read_csv(smoke_run.out / "reports" / "smoke" / "languages" / "e00.csv")


def imported(source, **sections):
    return import_experts(smoke_with(experts={"sources": source}, **sections).expert_sets[0], [])[0]


def from_table(table, folder, **sections):
    table.to_csv(folder / "theirs.csv", index=False)
    return imported({"use": "file", "path": str(folder / "theirs.csv")}, **sections)[0].language


def test_row_order_and_labels_do_not_matter(language, tmp_path):
    expected = from_table(language, tmp_path).messages
    assert [" ".join(map(str, row)) for row in expected] == language["message"].tolist()
    words = language.sample(frac=1, random_state=0)
    words["attribute_1"] = words["attribute_1"].map({1: "blue", 2: "green", 3: "red", 4: "white"})
    words["message"] = words["message"].str.translate(str.maketrans("012345", "abcdef", " "))
    renumbered = np.unique(expected, return_inverse=True)[1].reshape(expected.shape)
    assert np.array_equal(from_table(words, tmp_path).messages, renumbered)


@pytest.mark.parametrize(
    ("sections", "reason"),
    [
        ({"world": {"attributes": 4}}, "has 3 attributes"),
        ({"world": {"seed": 1}}, "has no message for"),
        ({"world": {"values": 3, "train_size": 8}}, "has 4 values"),
        ({"agents": {"message_length": 5}}, "line 2: the message has 4 symbols"),
        ({"agents": {"vocab_size": 2}}, "agents.vocab_size is 2"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(language, tmp_path, sections, reason):
    with pytest.raises(InputError, match=reason):
        from_table(language, tmp_path, **sections)


def test_two_messages_for_one_object_are_refused(language, tmp_path):
    twice = pd.concat([language, language.head(1).assign(message="0 0 0 0")])
    with pytest.raises(InputError, match="line 50: this object has another message"):
        from_table(twice, tmp_path)


def test_experts_of_another_world_are_refused(smoke_run):
    theirs = {"use": "results", "path": str(smoke_run.out), "sweep": "smoke"}
    with pytest.raises(InputError, match="their world has seed=0, and this one seed=1"):
        imported(theirs, world={"seed": 1})
    with pytest.raises(InputError, match="their world has attributes=6"):
        imported("shipped")


def test_how_many_experts_are_shipped():
    def shipped(agents=None, **options):
        sweep = {"experts": {"sources": {"use": "shipped", **options}}, "agents": agents or {}}
        return import_experts(load_sweep(sweep).expert_sets[0], [])[0]

    assert [expert.name for expert in shipped()] == [f"e{seed:02}" for seed in range(30)]
    assert [expert.name for expert in shipped(count=2)] == ["e00", "e01"]
    assert [expert.name for expert in shipped(first_seed=118, count=2)] == ["e118", "e119"]
    with pytest.raises(InputError, match=r"seeds 0 to 998, and the shipped .* 0 to 119"):
        shipped(count=999)
    with pytest.raises(InputError, match=r"they need agents\.end_symbol to be false"):
        shipped({"end_symbol": True}, count=1)


def test_synthetic_languages_of_several_lengths():
    source, ending = {"use": "synthetic", "length": [3, 4]}, {"end_symbol": True}
    experts = imported(source, agents=ending)
    assert {each.name: each.summary.values["mean_length"] for each in experts} == {
        "noise0-length3-s0": 3,
        "noise0-length4-s0": 4,
    }
    with pytest.raises(InputError, match=r"needs agents\.end_symbol"):
        imported(source)
    with pytest.raises(InputError, match=r"at most agents\.message_length"):
        imported(source | {"length": 5}, agents=ending)


def test_every_source_in_one_sweep_whose_results_outlive_them(smoke_copy, tmp_path, language):
    language.assign(message="1 1 1 1").to_csv(tmp_path / "constant.csv", index=False)
    sources = [
        {"use": "results", "path": str(smoke_copy), "sweep": "smoke"},
        {"use": "file", "path": str(tmp_path / "*.csv")},
        {"use": "synthetic"},
    ]
    experts = {"count": 1, "first_seed": 9, "sources": sources}
    sweep = {"extends": "smoke", "experts": experts, "agents": {"hidden_size": [8, 16]}}
    assert run_sweep(sweep, tmp_path / "new", tracking_uri="none", in_process=True).complete
    original = load_results("smoke", smoke_copy).trials.query("study == 'ease'").set_index("trial")
    shutil.rmtree(smoke_copy)

    results = load_results(sweep, tmp_path / "new")
    counts = results.experts.groupby("source")["hidden_size"].size().to_dict()
    assert counts == {"file": 2, "results": 8, "synthetic": 2, "trained": 2}
    constant = results.experts.query("source == 'file'")
    assert constant["topsim"].isna().all()
    assert constant["undefined"].str.contains("topsim").all()
    mixtures = set(results.trials.query("k == 2 and hidden_size == 8")["mixture"])
    assert mixtures == {"constant@hidden_size=8+noise0-s0@hidden_size=8"}
    again = results.trials.set_index("trial").loc[original.index]
    assert again["sol"].tolist() == original["sol"].tolist()
