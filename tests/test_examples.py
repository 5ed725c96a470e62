"""Every example sweep and the snippets of docs/extending.md, run for real at a tiny size."""

import re
import shlex
import sys
from pathlib import Path

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from ray_imitation import load_results, run_sweep
from ray_imitation.spec.grid import load_sweep
from tests.support.observations import records

DOCS = Path(__file__).parents[1] / "docs"


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("examples")


def run_briefly(name, out, epochs=2):
    overrides = [f"studies.{study.name}.epochs={epochs}" for study in load_sweep(name).studies]
    summary = run_sweep(name, out, overrides=["experts.epochs=5", *overrides], tracking_uri="none")
    assert summary.complete
    return load_results(name, out)


def snippets(page):
    tokens = MarkdownIt().parse((DOCS / page).read_text())
    return [(token.info, token.content) for token in tokens if token.type == "fence"]


@pytest.mark.slow
def test_synthetic_ladder(out):
    results = run_briefly("synthetic-ladder", out)
    assert results.experts.sort_values("noise")["topsim"].is_monotonic_decreasing
    assert results.trials.groupby("objective").size().tolist() == [4, 4, 4]


@pytest.mark.slow
def test_matched_control(out):
    results = run_briefly("matched-control", out)
    weights = results.weights.merge(results.experts[["expert", "symbol_entropy"]])
    gaps = weights.groupby(["study", "trial"])[["topsim", "symbol_entropy"]].diff().dropna()
    gaps = gaps.groupby(weights["study"])
    by_topsim, by_evenness = map(gaps.get_group, ("topsim_varies", "evenness_varies"))
    assert (by_topsim["symbol_entropy"].abs() <= 0.05).all()
    assert (by_topsim["topsim"] > 0.02).all()
    assert (by_evenness["topsim"].abs() <= 0.02).all()
    assert (by_evenness["symbol_entropy"] > 0.05).all()


@pytest.mark.slow
def test_large_k(out):
    trials = run_briefly("large-k", out).trials
    assert trials.groupby(["k", "imitator_hidden_size"]).size().to_dict() == {
        (k, size): 2 for k in (2, 6, 12) for size in (64, 128)
    }


@pytest.mark.slow
def test_generations(out):
    # Barely trained Senders can all say the same, and their imitators are then one trial.
    results = run_briefly("generations", out, epochs=20)
    trials = results.trials.set_index("trial")
    assert trials.groupby("generation").size().to_dict() == {1: 8, 2: 8, 3: 8, 4: 8}
    for row in results.weights.query("study == 'later'").itertuples():
        child, parent = trials.loc[row.trial], trials.loc[row.expert]
        assert parent["objective"] == child["objective"]
        assert parent["generation"] == child["generation"] - 1
    assert (out / "reports" / "generations" / "figures" / "generations.pdf").exists()
    table = pd.read_csv(out / "reports" / "generations" / "tables" / "generations.csv")
    table = table.set_index(["objective", "generation"]).loc["reinforce"]
    third = trials.query("objective == 'reinforce' and generation == 3")
    assert table.index.tolist() == [0, 1, 2, 3, 4]
    assert table.loc[3, "distinct_messages"] == pytest.approx(third["distinct_messages"].mean())


@pytest.mark.slow
def test_plugin(out):
    results = run_briefly("plugin", out)
    assert results.experts["repetition"].between(0, 1).all()
    best = results.experts.sort_values("topsim")["expert"].iloc[-1]
    assert results.weights.query("rank == 1")["expert"].tolist() == [best] * 9
    assert {record["provenance"]["backend"] for record in records(out, "*generalized*")} == {
        "tuned"
    }


def test_headline(out):
    results = run_briefly("headline", out)
    assert results.experts["source"].tolist() == ["shipped"] * 30
    assert results.trials["selection"].notna().all()


@pytest.mark.slow
def test_the_snippets_of_extending(smoke_copy, launcher):
    for _, text in snippets("extending.md"):
        if named := re.match(r"# (\w+\.(py|yaml))\n", text):
            (launcher.folder / named[1]).write_text(text)
    (command,) = (text for kind, text in snippets("extending.md") if kind == "console")
    assert "2 trained" in launcher.run(*shlex.split(command)[2:]).stdout
    own = load_results("mine", smoke_copy).trials.query("objective == 'strict:whole_message'")
    assert own["entropy_coeff"].tolist() == [0, 0.1]

    more = launcher.run("sweep", "more.yaml", "--tracking-uri", "none")
    assert "'more:elman' runs on the reference" in more.stderr
    results = load_results("more", smoke_copy)
    trials = results.trials.query("study == 'selection'")
    assert trials["imitator_agent"].value_counts().to_dict() == {"more:elman": 8, "lstm": 8}
    names = results.experts.sort_values("zeros", kind="stable")["expert"].tolist()
    assert set(trials["mixture"]) == {"+".join(names[:2]), "+".join(names[2:])}


def test_the_snippets_of_sweeps_are_valid(tmp_path):
    found = [text for kind, text in snippets("sweeps.md") if kind == "yaml"]
    assert found
    for text in found:
        (path := tmp_path / "mine.yaml").write_text(text)
        assert load_sweep(path).expert_sets


def test_the_snippet_and_the_columns_of_results(smoke_copy, launcher):
    ((_, text),) = snippets("results.md")
    assert "reinforce" in launcher.spawn(sys.executable, "-c", text).wait().stdout
    page, results = (DOCS / "results.md").read_text(), load_results("smoke", smoke_copy)
    columns = [*results.trials, *results.weights, *results.curves]
    assert [column for column in columns if f"`{column}`" not in page] == []
