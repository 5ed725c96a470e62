from math import inf, isnan, nan

import numpy as np
import pytest
from scipy import stats

from ray_imitation.stats.correlations import (
    normality,
    partial_spearman,
    pearson,
    slope,
    spearman,
    spearman_interval,
    spearman_lead,
)
from ray_imitation.stats.intervals import Estimate, bootstrap_mean, mean_interval
from ray_imitation.stats.verdicts import survive_holm


def related(n, strength=0.6):
    x, noise = np.random.default_rng(0).normal(size=(2, n))
    return x, strength * x + noise


def bounds(estimate):
    return estimate.low, estimate.high


def test_mean_interval_is_students_and_skips_nan():
    values = [0.2, 0.5, 0.1, 0.9]
    estimate = mean_interval([*values, nan])
    assert (estimate.value, estimate.n) == (pytest.approx(0.425), 4)
    assert bounds(estimate) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())


def test_one_value_has_a_mean_and_no_interval():
    estimate = mean_interval([0.3])
    assert estimate.value == 0.3 and isnan(estimate.low)
    assert isnan(mean_interval([]).value)


def test_rounding_error_is_not_variation():
    x = [1e-16, -2e-16, 0, 3e-16, 1e-16]
    assert isnan(slope(np.array(x), np.arange(5)))
    assert isnan(pearson(x, range(5)).value)


def test_bootstrap_is_repeatable_and_near_scipys():
    x, y = related(30)
    generator = np.random.default_rng(1)
    options = {"method": "percentile", "rng": generator}
    assert bootstrap_mean(x) == bootstrap_mean(x)
    expected = stats.bootstrap((x,), np.mean, **options).confidence_interval
    assert bootstrap_mean(x) == pytest.approx(expected, abs=0.04)
    expected = stats.pearsonr(x, y).confidence_interval(method=stats.BootstrapMethod(**options))
    assert bounds(pearson(x, y)) == pytest.approx(expected, abs=0.04)


@pytest.mark.parametrize("n", [3, 5, 7])
def test_small_samples_get_exact_p_values(n):
    x, y = related(n)
    y = y.round()  # ties
    exact = stats.PermutationMethod(n_resamples=np.inf)
    assert pearson(x, y).p == pytest.approx(stats.pearsonr(x, y, method=exact).pvalue)
    ranked = stats.pearsonr(stats.rankdata(x), stats.rankdata(y), method=exact)
    assert spearman(x, y).p == pytest.approx(ranked.pvalue)


@pytest.mark.parametrize(("n", "strength"), [(30, 0.3), (150, 0.1)])
def test_larger_samples_agree_with_scipy(n, strength):
    x, y = related(n, strength)
    for ours, theirs in ((spearman, stats.spearmanr), (pearson, stats.pearsonr)):
        assert ours(x, y).value == pytest.approx(theirs(x, y).statistic)
        assert ours(x, y).p == pytest.approx(theirs(x, y).pvalue, abs=0.03)


def test_a_perfect_order_of_few_experts_gets_no_star():
    assert spearman([1, 2, 3], [1, 2, 3]).p == pytest.approx(1 / 3)
    assert spearman(range(7), range(7)).stars == ""
    assert spearman(range(8), range(8)).stars == "***"


def test_censored_times_rank_last_and_have_no_pearson():
    topsim, times = [1, 2, 3, 4, 5], [inf, inf, 90, 80, 85]
    expected = stats.spearmanr(topsim, [999, 999, 90, 80, 85]).statistic
    assert spearman(topsim, times).value == pytest.approx(expected)
    assert isnan(pearson(topsim, times).value)
    assert isnan(spearman(topsim, [inf] * 5).value)


def test_partial_correlation_matches_the_textbook_formula():
    x, y = related(30)
    control = x + y + np.random.default_rng(1).normal(size=30)
    rho = stats.spearmanr(np.column_stack([x, y, control])).statistic
    expected = (rho[0, 1] - rho[0, 2] * rho[1, 2]) / np.sqrt(
        (1 - rho[0, 2] ** 2) * (1 - rho[1, 2] ** 2)
    )
    partial = partial_spearman(x, y, control)
    assert partial.value == pytest.approx(expected)
    t = expected * np.sqrt(27 / (1 - expected**2))
    assert partial.p == pytest.approx(2 * stats.t.sf(abs(t), 27), abs=0.03)
    assert isnan(partial_spearman(x, y, x).value)


def test_lead_is_a_difference_of_correlations():
    x, y = related(30)
    rival = np.random.default_rng(1).normal(size=30)
    expected = stats.spearmanr(x, y).statistic - stats.spearmanr(rival, y).statistic
    assert spearman_lead(x, rival, y).value == pytest.approx(expected)
    assert bounds(spearman_lead(x, 2 * x, y)) == (0, 0)


def test_fisher_intervals():
    # By hand: ρ = 1 − 6·8 / 504 = 0.9048; z = 1.4979 ± 1.96 · √(1.4093 / 5).
    estimate = spearman_interval(range(8), [1, 0, 3, 2, 5, 4, 7, 6])
    assert (estimate.value, *bounds(estimate)) == pytest.approx((0.9048, 0.428, 0.9876), abs=1e-3)


def test_a_perfect_order_still_has_an_interval():
    estimate = spearman_interval(range(8), range(8))
    assert 0 < estimate.low < 0.9 and estimate.high == pytest.approx(1)


def test_one_expert_among_ties_cannot_exclude_zero():
    values = [0] * 9 + [1]
    assert spearman_interval(values, values).low == 0


def test_normality_is_rejected_for_an_outlier_but_not_for_normal_quantiles():
    quantiles = stats.norm.ppf((np.arange(30) + 0.5) / 30)
    assert normality(quantiles).shapiro_p > 0.99 and not normality(quantiles).rejected
    assert normality([*quantiles, 40]).rejected
    # Shapiro and Wilk (1965) give W = 0.79 for these eleven weights, just below its 1% point.
    weights = [148, 154, 158, 160, 161, 162, 166, 170, 182, 195, 236]
    assert 0.005 < normality(weights).shapiro_p < 0.01
    assert isnan(normality(weights[:7]).dagostino_p)


def test_an_interval_is_cut_at_its_scale_or_left_out():
    assert bounds(Estimate(0.99, 0.97, 1.01).within((0, 1))) == (0.97, 1)
    assert bounds(Estimate(0, -0.9, 0.9).within((-1, 1))) == (-0.9, 0.9)
    assert isnan(Estimate(0.25, -2.88, 3.39).within((-1, 1)).low)


def test_holm_stops_at_the_first_failure():
    # In rising order the bars are 0.05 ÷ 5, 4, 3, 2 and 1.
    assert survive_holm([0.02, 0.001, nan, 0.012, 0.021]) == [False, True, False, True, False]
