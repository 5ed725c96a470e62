"""With no effect, a claim is supported about one time in forty, even with the fewest units."""

import numpy as np
import pytest
from scipy import stats

from ray_imitation.analysis.claims import CLAIMS, Evidence, Verdict, decide
from ray_imitation.analysis.correlations import pearson_interval, spearman_interval
from ray_imitation.analysis.intervals import Estimate, bootstrap_mean, mean_interval, slope_interval
from ray_imitation.analysis.settings import Setting
from ray_imitation.analysis.units import build_units
from tests.support.generated_results import SV, Sweep, nested, rf

LEVEL = 0.025
DRAWS = 2000


def allowed(draws):
    """The counts that a rate of 2.5% gives 999 times in 1,000."""
    return stats.binom.interval(0.999, draws, LEVEL)


def supported(estimate_from, unit, draws=DRAWS, **where):
    generator = np.random.default_rng(0)
    evidence = (
        Evidence("", Setting(), estimate_from(generator), unit, **where) for _ in range(draws)
    )
    return sum(each.verdict == Verdict.SUPPORTED for each in evidence)


GROUPS = np.repeat([2, 3, 4], [4, 2, 2])
NULLS = {
    "mean of 3": (lambda r: mean_interval(r.normal(size=3)), "mixture"),
    "mean of 8": (lambda r: mean_interval(r.normal(size=8)), "mixture"),
    "slope of 3": (lambda r: slope_interval(*r.normal(size=(2, 3))), "mixture"),
    "slope within k": (
        lambda r: slope_interval(*(r.normal(size=(2, 8)) + GROUPS), GROUPS),
        "mixture",
    ),
    "rho of 8": (lambda r: spearman_interval(*r.normal(size=(2, 8))), "expert"),
    "rho of 30": (lambda r: spearman_interval(*r.normal(size=(2, 30))), "expert"),
}


@pytest.mark.parametrize("null", NULLS)
def test_intervals_keep_their_level(null):
    fewest, most = allowed(DRAWS)
    assert fewest <= supported(*NULLS[null]) <= most


def test_a_correlation_on_the_limit_is_rarely_called_inside_it():
    groups = np.repeat([3, 4, 5], 30)

    def on_the_limit(generator):
        x, noise = generator.normal(size=(2, len(groups)))
        return pearson_interval(x + groups, 0.3 * x + np.sqrt(1 - 0.3**2) * noise - groups, groups)

    fewest, most = allowed(DRAWS)
    assert fewest <= supported(on_the_limit, "mixture", above=-0.3, below=0.3) <= most


def test_a_bootstrap_would_not_keep_the_level():
    count = supported(lambda r: Estimate(0, *bootstrap_mean(r.normal(size=5)), 5), "mixture", 1000)
    assert count > allowed(1000)[1]


def test_seeds_do_not_count_as_evidence():
    """Each mixture has a large effect of its own, which averages to 0 and which seeds repeat."""
    sweep, draws = Sweep(), 200
    for draw in range(draws):
        names = sweep.add_experts(6, prefix=f"d{draw}-")
        for members in nested(names, 2, 3):
            own = sweep.noise(0.2)

            def values(row, own=own):
                return {"selection": own * (row["objective"] == "reinforce") + sweep.noise(0.01)}

            # A length per draw makes each a setting, with a verdict, of its own.
            sweep.add_trials([members], [SV, rf(0)], values, seeds=3, epochs=draw + 1)
    decision = decide(CLAIMS[2], build_units(sweep.results()))
    verdicts = [each.verdict for each in (*decision.evidence, *decision.elsewhere)]
    assert len(verdicts) == draws
    assert verdicts.count(Verdict.SUPPORTED) <= allowed(draws)[1]
