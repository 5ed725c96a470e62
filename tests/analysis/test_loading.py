"""From a store to frames."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats

from ray_imitation import load_results, run_sweep
from ray_imitation.analysis.results import statistics
from ray_imitation.analysis.units import build_units
from ray_imitation.cli import group
from ray_imitation.store.folder import Store
from ray_imitation.store.plans import load_plan
from ray_imitation.tracking.payload import RunPayload

RELEASED = Path(__file__).parents[1] / "data" / "released"
MINE = """
name: mine
extends: smoke
experts: {count: 0, sources: {use: synthetic, noise: [0, 0.3, 0.6, 0.9]}}
studies:
  selection: null
  ease: null
  pairs: &pairs
    mixtures: {use: nested, count: 2}
    shares: [[0.5, 0.5], [0.7, 0.3]]
    objective: supervised
    epochs: 12
    evaluate_every: 2
  reversed: {<<: *pairs, rank_by: noise, shares: [0.5, 0.5]}
"""
QUESTIONS = """
contrasts:
  top: {metric: top_weight, of: {top_share: 0.3}, minus: {top_share: 0.5}, where: {study: pairs}}
plots:
  course: {y: selection, x: epoch, color: top_share}
"""

pytestmark = pytest.mark.filterwarnings("ignore:.*not done")


def test_a_new_statistic_takes_one_edit(monkeypatch):
    doubled = statistics.Statistic("doubled", "2k", statistics.always, lambda it: 2 * it.k)
    monkeypatch.setattr(statistics, "STATISTICS", [*statistics.STATISTICS, doubled])
    results, store = load_results("released", RELEASED), Store(RELEASED)
    units = build_units(results)
    for frame in (results.trials, units.mixtures, units.ease):
        assert len(frame) and list(frame["doubled"]) == list(2 * frame["k"])
    payload = RunPayload(load_plan("released", store), store)
    assert payload.final(store.get(results.trials["trial"][0]))["doubled", 20] == 4


def test_a_released_plan_gets_a_column_for_each_option():
    trials = load_results("released", RELEASED).trials
    found = trials[["objective", "objective_options", "reward"]].fillna("").drop_duplicates()
    assert set(map(tuple, found.to_numpy())) == {
        ("supervised", "", ""),
        ("reinforce", "", "symbol"),
        ("reinforce", "reward=message", "message"),
    }
    assert list(trials["expert_set"]) == list(trials["population"])


def test_the_new_columns_of_a_released_store():
    results, store = load_results("released", RELEASED), Store(RELEASED)
    messages = {
        row.expert: store.get(row.trial).outputs()["message"]
        for row in results.experts.itertuples()
    }
    entropies = [stats.entropy(np.bincount(column), base=2) for column in messages["e00"].T]
    assert results.experts["position_entropy"][0] == pytest.approx(np.mean(entropies))
    first = results.trials.iloc[0]
    own = store.get(first["trial"]).outputs()["message"].tolist()
    theirs = zip(*(messages[name].tolist() for name in first["mixture"].split("+")), strict=True)
    assert first["copied"] == pytest.approx(
        np.mean([a in b for a, b in zip(own, theirs, strict=True)])
    )
    assert results.trials["late_selection"].isna().all()


@pytest.mark.sweep
def test_weights_over_training_and_a_files_own_questions(tmp_path):
    sweep = tmp_path / "mine.yaml"
    sweep.write_text(MINE)
    run_sweep(
        sweep, tmp_path, in_process=True, tracking_uri="none", backend="reference", quiet=True
    )
    results, store = load_results(sweep, tmp_path), Store(tmp_path)
    curves = results.curves.set_index(["trial", "metric"]).sort_index()
    for row in results.trials.itertuples():
        metric = "selection" if row.rank_by == "topsim" else f"selection_by_{row.rank_by}"
        curve = curves.loc[row.trial, metric].set_index("epoch")["value"]
        low, high = results.weights.query("trial_row == @row.Index")["weight"] / [
            float(s) for s in row.shares.split()
        ]
        assert (
            curve[12] == pytest.approx(row.selection) == pytest.approx((high - low) / (high + low))
        )
        assert row.late_selection == pytest.approx(curve[[8, 10, 12]].mean())

    def report(*words):
        return CliRunner().invoke(group, ["report", str(sweep), "--out", str(tmp_path), *words])

    sweep.write_text(MINE + QUESTIONS)
    before, done = (
        store.names("trials"),
        report("--set", "contrasts.typo={metric: selection, of: {k: 3}}"),
    )
    assert (done.exit_code, store.names("trials")) == (2, before)
    assert (
        "contrasts.typo: nothing matches. No finished trial has k = 3; there is 2." in done.stderr
    )
    assert done.stdout.startswith("top: top_weight for")
    folder = tmp_path / "reports" / "mine"
    written = pd.read_csv(folder / "tables/contrasts.csv").query("contrast == 'top'")
    means = results.trials.query("study == 'pairs'").groupby("top_share")["top_weight"].mean()
    assert list(written["estimate"]) == pytest.approx([means[0.3] - means[0.5]])
    assert (folder / "figures/course.pdf").exists()
