"""With no effect, a claim is supported about one time in forty, whatever the design."""

from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ray_imitation.analysis.stats.correlations import spearman_interval
from ray_imitation.analysis.stats.intervals import mean_interval, t_interval
from ray_imitation.analysis.stats.mixed_model import fit, mean_over, slope_over
from tests.support.generated_results import nested

DRAWS = 600
EXPERTS = list(range(30))
PAIRS = list(combinations(EXPERTS, 2))


@cache
def like_the_papers(k):
    """The even mixture and ten skewed ones: all hold the lowest and the highest expert."""
    mixtures = {tuple(nested(EXPERTS, k, 1)[0])}
    for median in np.linspace(0, 29, 12)[1:-1]:
        reach, inner = min(median, 29 - median), []
        for point in np.linspace(median - reach, median + reach, k)[1:-1]:
            inner.append(min(set(range(1, 29)) - set(inner), key=lambda at, p=point: abs(at - p)))
        mixtures.add((0, *sorted(inner), 29))
    return sorted(mixtures)


DESIGNS = {
    "8 disjoint pairs": lambda _: nested(EXPERTS, 2, 8),
    "15 disjoint pairs": lambda _: nested(EXPERTS, 2, 15),
    "8 nested, k = 3": lambda _: nested(EXPERTS, 3, 8),
    "8 nested, k = 5": lambda _: nested(EXPERTS, 5, 8),
    "40 random pairs": lambda random: random.choice(PAIRS, 40, replace=False),
    "all pairs of 8": lambda _: list(combinations(range(8), 2)),
    "the best against 10": lambda _: [(other, 29) for other in range(10)],
    **{f"the paper's, k = {k}": lambda _, k=k: like_the_papers(k) for k in (3, 4, 5)},
}


def simulated(design, random, effect=0.0):
    """Selection, RF − SV, and Z. Attractiveness is in log-odds, and sized as in stored trials."""
    members = np.array(DESIGNS[design](random))
    n, k = members.shape
    ranks, selections = np.linspace(-1, 1, k), []
    for size, planted in ((0.62 * np.interp(k, (2, 5), (1, 0.4)), effect), (0.09, 0)):
        own = 0.9**0.5 * random.normal(size=30)[members] + 0.1**0.5 * random.normal(size=(n, k))
        weights = np.exp(size * own + planted * ranks + random.normal(0, 0.13, (n, k)))
        selections.append(weights @ ranks / weights.sum(1))
    z = np.zeros((n, 30))
    np.put_along_axis(z, members, ranks / k, axis=1)
    return selections[0] - selections[1], z


def supported(design, effect=0.0, draws=DRAWS):
    random = np.random.default_rng(0)
    studies = (simulated(design, random, effect) for _ in range(draws))
    return sum(t_interval(*fit(y, np.ones((len(y), 1)), z), len(y)).low > 0 for y, z in studies)


@pytest.mark.sweep
@pytest.mark.parametrize("design", DESIGNS)
def test_false_support_is_at_most_four_percent(design):
    assert supported(design) <= stats.binom.ppf(0.95, DRAWS, 0.04)


def test_the_simulation_would_catch_an_interval_over_mixtures():
    random = np.random.default_rng(0)
    studies = (simulated("the paper's, k = 3", random)[0] for _ in range(200))
    assert sum(mean_interval(y).low > 0 for y in studies) > 0.15 * 200


def test_a_planted_effect_is_found_on_disjoint_pairs():
    assert supported("15 disjoint pairs", effect=0.5, draws=100) > 80


def test_with_no_expert_shared_the_intervals_are_students():
    x, y = np.random.default_rng(0).normal(size=(2, 9))
    rows = pd.DataFrame(
        {"x": x, "y": y, "loadings": [{2 * i: -0.5, 2 * i + 1: 0.5} for i in range(9)]}
    )
    mean, slope, line = mean_over(rows), slope_over(rows, ["x"]), stats.linregress(x, y)
    assert (mean.low, mean.high) == pytest.approx(stats.ttest_1samp(y, 0).confidence_interval())
    assert (slope.low, slope.high) == pytest.approx(
        stats.t.interval(0.95, 7, line.slope, line.stderr)
    )


def test_a_balanced_design_gives_the_t_interval_over_the_experts_means():
    """With four values for each of six experts, that interval is the exact one."""
    random = np.random.default_rng(0)
    y = random.normal(size=(6, 1)) + random.normal(0, 0.5, (6, 4))
    mean = mean_over(pd.DataFrame({"y": y.ravel(), "loadings": [{i // 4: 1} for i in range(24)]}))
    expected = stats.ttest_1samp(y.mean(1), 0).confidence_interval()
    assert (mean.low, mean.high) == pytest.approx(expected, abs=0.005)


@pytest.mark.sweep
@pytest.mark.parametrize("experts", [8, 30])
def test_a_rank_correlation_keeps_its_level(experts):
    samples = np.random.default_rng(0).normal(size=(2000, 2, experts))
    fewest, most = stats.binom.interval(0.999, 2000, 0.025)
    assert fewest <= sum(spearman_interval(*sample).low > 0 for sample in samples) <= most
