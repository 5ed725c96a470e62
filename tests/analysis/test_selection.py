"""One trial's statistics, on cases worked by hand."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from ray_imitation.analysis.trial_statistics import (
    STATISTICS,
    against_shares,
    epochs_to_reach,
    frozen,
    scaled_ranks,
    skewness,
    speed_of_learning,
)
from ray_imitation.game.weights import sender_weights

LOW = np.array([[0, 0, 0, 0]] * 5)
HIGH = np.array([[1, 1, 1, 1]] * 5)
SAID = np.array([[0, 0, 0, 1], [1, 1, 1, 1], [1, 1, 2, 2], [0, 0, 1, 1], [0, 2, 2, 2]])


def statistics(*weights):
    topsims = np.linspace(0.2, 0.4, len(weights))
    imitator = SimpleNamespace(
        k=len(weights), weights=np.array(weights), topsims=topsims, ranks=scaled_ranks(topsims)
    )
    names = ("selection", "entropy", "skew", "skew_as_printed", "topsim_gain")
    return {each.name: each.compute(imitator) for each in STATISTICS if each.name in names}


@pytest.mark.parametrize(("ties", "low"), [("split", 1.5 / 4), ("lowest", 2 / 4)])
def test_sender_weights(ties, low):
    # The last message matches at one position in four, which is just chance with four symbols.
    weights, unmatched = sender_weights(SAID, [LOW, HIGH], 4, ties)
    assert weights.tolist() == pytest.approx([low, 1 - low])
    assert unmatched == pytest.approx(0.2)


def test_a_sender_that_matches_nobody_has_no_weights():
    weights, unmatched = sender_weights(np.full((5, 4), 3), [LOW, HIGH], 4)
    assert unmatched == 1
    assert all(map(math.isnan, statistics(*weights).values()))


def test_statistics_of_two_weights():
    expected = {"selection": 0.8, "entropy": 0.469, "skew": -2.667, "topsim_gain": 0.08}
    assert statistics(0.1, 0.9) == pytest.approx(expected | {"skew_as_printed": 0}, abs=5e-4)


def test_statistics_of_more_weights():
    found = statistics(0.1, 0.2, 0.7)
    assert found["skew"] == pytest.approx(-1.398, abs=5e-4)
    assert found["skew_as_printed"] == pytest.approx(stats.skew([0.1, 0.2, 0.7]))
    assert found["entropy"] == pytest.approx(stats.entropy([0.1, 0.2, 0.7], base=2))
    assert found["selection"] == pytest.approx(0.6)
    misleading = statistics(0.1, 0.9, 0, 0, 0)
    assert (misleading["skew"], misleading["selection"]) == pytest.approx((-8 / 3, -0.55))


def test_one_expert_with_all_the_weight_has_no_skew():
    found = statistics(0.0, 0.0, 1.0)
    assert (found["selection"], found["entropy"]) == (1, 0)
    assert math.isnan(found["skew"])


def test_equal_values_have_no_skew():
    assert math.isnan(skewness(np.full(3, 0.1)))


def test_ease():
    epochs, accuracy = np.arange(5), np.array([0.0, 0.5, 0.9, 0.8, 0.98])
    assert epochs_to_reach(epochs, accuracy, 0.9) == 2
    assert math.isnan(epochs_to_reach(epochs, accuracy, 0.99))
    assert speed_of_learning(epochs, accuracy, None) == pytest.approx(2.69 / 4)
    assert speed_of_learning(epochs, accuracy, 2) == pytest.approx(0.95 / 2)
    assert math.isnan(speed_of_learning(epochs, accuracy, 5))
    assert frozen(np.array([0.5, 0.9995, 0.7, 1])).tolist() == [0.5, 0.9995, 0.9995, 0.9995]
    assert frozen(accuracy).tolist() == accuracy.tolist()


def test_equal_values_share_a_rank_and_all_equal_have_none():
    assert scaled_ranks(np.array([0.2, 0.2, 0.4])).tolist() == [-0.5, -0.5, 1]
    assert scaled_ranks(np.array([math.nan, 0.1])).tolist() == [-1, 1]
    assert np.isnan([scaled_ranks(np.full(2, each)) for each in (0.3, math.nan)]).all()


def test_weights_in_proportion_to_the_shares_are_equal():
    weights = np.array([[0.7, 0.3], [0.5, 0.5]])
    np.testing.assert_allclose(
        against_shares(weights, np.array([0.7, 0.3])), [[0.5, 0.5], [0.3, 0.7]]
    )
