import pytest

from ray_imitation import load_results, run_sweep
from ray_imitation.planning.search import rungs
from ray_imitation.store.catalog import load_plan
from ray_imitation.store.folder import Store
from tests.support.trials import HERE

SYNTHETIC = {"count": 0, "sources": {"use": "synthetic", "seeds": 2}}


def searching(ends, **keys):
    study = {"mixtures": "each", "objective": "supervised", "epochs": 27, "topsim_sample": 0}
    study |= {"training": {"learning_rate": {"log_range": ends}}} | keys
    studies = {"selection": None, "ease": None, "best": study}
    return {"name": "mine", "extends": "smoke", "experts": SYNTHETIC, "studies": studies}


def test_rungs_by_hand():
    assert rungs(9, 900) == [(9, 100), (3, 300), (1, 900)]
    assert rungs(10, 54) == [(10, 2), (4, 6), (2, 18), (1, 54)]
    assert rungs(4, 2) == [(4, 1), (2, 1), (1, 2)]


@pytest.mark.sweep
def test_the_best_third_go_on_and_nothing_is_trained_twice(tmp_path):
    sweep = searching([1e-4, 1e-1], search={"maximize": "mean_accuracy"})
    summary = run_sweep(sweep, tmp_path, **HERE)
    assert summary.complete
    assert (summary.trials, summary.epochs_trained) == (2 * 13, 2 * (9 * 3 + 3 * 6 + 18))
    trials = load_results(sweep, tmp_path).trials
    scores = trials.groupby(["epochs", "imitator_learning_rate"])["mean_accuracy"].mean()
    assert set(scores[9].index) == set(scores[3].nlargest(3).index)
    assert list(scores[27].index) == [scores[9].idxmax()]
    assert trials["kept_for_result"].tolist() == (trials["epochs"] > 3).tolist()

    (search,) = load_plan(sweep, Store(tmp_path)).searches
    assert search.finished
    assert search.scores[-1].settings == {"imitator_learning_rate": scores[9].idxmax()}
    assert search.scores[-1].score == pytest.approx(scores[27].iloc[0])
    assert run_sweep(sweep, tmp_path, **HERE).trained == 0


@pytest.mark.sweep
def test_a_candidate_that_diverges_loses_and_the_search_goes_on(tmp_path):
    sweep = searching([1e-3, 1e37], search={"minimize": "mean_accuracy", "samples": 4}, epochs=9)
    for _ in range(2):
        summary = run_sweep(sweep, tmp_path, **HERE)
        assert summary.failed
        assert not summary.missing
        (search,) = load_plan(sweep, Store(tmp_path)).searches
        assert search.finished
        assert search.scores[3].score is None
        assert search.scores[-1].score is not None
