"""From the released store to frames."""

from pathlib import Path

import pytest

from ray_imitation import load_results
from ray_imitation.analysis.results import statistics
from ray_imitation.analysis.units import build_units
from ray_imitation.store.folder import Store
from ray_imitation.store.plans import load_plan
from ray_imitation.tracking.payload import RunPayload

RELEASED = Path(__file__).parents[1] / "data" / "released"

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
