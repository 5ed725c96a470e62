from dataclasses import replace
from math import nan

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ray_imitation.analysis.claims import CLAIMS, decide, decide_claims
from ray_imitation.analysis.units import build_units
from tests.support.generated_results import (
    SV,
    Sweep,
    nested,
    paper_like,
    planted_values,
    rf,
    with_same_ends,
)

EFFECT_CLAIMS = (2, 3, 4, 6, 7, 8, 9, 10)


def decision(sweep, number, **info):
    return decide(CLAIMS[number - 1], build_units(sweep.results(**info)))


def verdicts(results):
    return {each.claim.number: each.verdict for each in decide_claims(build_units(results))}


def selecting(amount):
    return lambda row: {"selection": amount if row["objective"] == "reinforce" else 0}


def test_the_papers_effects_are_supported():
    found = verdicts(paper_like(1, seeds=1, curves=False))
    assert {found[number] for number in (1, *EFFECT_CLAIMS)} == {"supported"}


def test_their_reverse_is_contradicted():
    found = verdicts(paper_like(-1, seeds=1, curves=False))
    # Entropy is blind to the direction of selection, so claim 7 has its own test.
    assert {found[number] for number in EFFECT_CLAIMS if number != 7} == {"contradicted"}


def test_no_effect_is_inconclusive():
    """Not drawn at random, which would fail by chance: the noise is a pattern with no trend."""
    sweep = Sweep()
    pattern = [1, -1, -1, 1] * 4
    topsims = list(np.linspace(0.3, 0.45, 16))
    names = sweep.add_experts(
        16, topsim=topsims, generalization_object_accuracy=[0.44 + 0.1 * p for p in pattern]
    )

    def values(row):
        noise = 0.01 * pattern[names.index(row["mixture"].split("+")[0])]
        own = noise * (row["entropy_coeff"] == 0)
        entropy = (0.9 + noise) * np.log2(row["k"])
        return {"selection": own, "min_accuracy": 0.9 + own, "entropy": entropy} | {
            "sol": 0.8 + noise,
            "topsim_overshoot": 0.02 + noise,
        }

    for role in ("sender", "receiver"):
        for k in (2, 3):
            sweep.add_trials(nested(names, k, 4), [SV, rf(0), rf(1)], values, role=role)
        sweep.add_trials([[name] for name in names], [SV, rf(0.1)], values, role=role)
    assert set(verdicts(sweep.results()).values()) == {"inconclusive"}


@pytest.mark.parametrize(("shift", "verdict"), [(0, "supported"), (-0.3, "contradicted")])
def test_claim_1_compares_with_the_published_accuracy(shift, verdict):
    sweep = Sweep()
    sweep.add_experts(12, shift=shift)
    decided = decision(sweep, 1)
    assert decided.verdict == verdict
    assert [each.above for each in decided.evidence] == [0.93, 0.98, 0.44, 0.87]


def test_claim_1_is_not_tested_in_another_world():
    sweep = Sweep()
    sweep.add_experts(12, settings={"world": {"attributes": 4}})
    assert decision(sweep, 1).verdict == "not tested"


@pytest.mark.parametrize(
    ("slope", "verdict"), [(0, "supported"), (0.2, "contradicted"), (-0.2, "contradicted")]
)
def test_claim_5_is_about_skew_within_k(slope, verdict):
    sweep = Sweep()
    names = sweep.add_experts(40)
    for k in (4, 5):
        sweep.add_trials(
            with_same_ends(names, k, 150, sweep.random),
            [SV, rf(0)],
            lambda row: {
                "selection": slope * row["rank_skew"] + 0.1 * row["k"] + sweep.noise(0.02)
            },
        )
    assert decision(sweep, 5).verdict == verdict


def test_claim_6_does_not_mistake_k_for_spread():
    sweep = Sweep()
    names = sweep.add_experts(30)
    for k in (2, 3, 4, 5):
        sweep.add_trials(nested(names, k, 2), [SV, rf(0)], selecting(1 / k))
    (evidence,) = decision(sweep, 6).evidence
    assert evidence.estimate.value == pytest.approx(0, abs=1e-6)
    assert evidence.verdict == "inconclusive"


@pytest.mark.parametrize(("slope", "verdict"), [(0.05, "supported"), (-0.05, "contradicted")])
def test_claim_7_follows_the_planted_slope(slope, verdict):
    sweep = Sweep()
    names = sweep.add_experts(30)
    for k in (2, 3, 4, 5):
        relative = 0.6 + slope * k
        sweep.add_trials(
            nested(names, k, 3),
            [rf(0)],
            lambda row, r=relative: {"entropy": (r + sweep.noise(0.005)) * np.log2(row["k"])},
        )
    (evidence,) = decision(sweep, 7).evidence
    assert (evidence.verdict, evidence.estimate.value) == (verdict, pytest.approx(slope, abs=0.006))


def test_claim_7_mistakes_neither_a_missing_coeff_nor_narrower_mixtures_for_k():
    sweep = Sweep()
    names = sweep.add_experts(30)

    def values(row):
        inset = names.index(row["mixture"].split("+")[0])
        return {"entropy": (0.4 + 0.04 * inset + 2 * row["entropy_coeff"]) * np.log2(row["k"])}

    sweep.add_trials(nested(names, 2, 8), [rf(0), rf(0.1)], values)
    for k in (3, 4, 5):
        sweep.add_trials(nested(names, k, 3), [rf(0.1)], values)
    (evidence,) = decision(sweep, 7).evidence
    assert (evidence.estimate.value, evidence.estimate.n) == (pytest.approx(0, abs=1e-9), 12)
    assert evidence.verdict == "inconclusive"


def test_claim_3_averages_seeds_then_small_coeffs_on_mixtures_with_both():
    sweep = Sweep()
    *mixtures, only_reinforced = nested(sweep.add_experts(8), 2, 4)
    for members, level in zip(mixtures, (0.2, 0.3, 0.7), strict=True):
        sweep.add_trials(
            [members], [rf(0)], lambda row, at=level: {"selection": at + 0.1 * (row["seed"] - 1)}, 3
        )
        sweep.add_trials([members], [rf(0.1)], selecting(0.1))
        sweep.add_trials(
            [members], [rf(0.5), ("expected_reward", 0)], lambda row: {"selection": -0.9}
        )
        sweep.add_trials([members], [SV], lambda row: {"selection": 0.05})
    sweep.add_trials([only_reinforced], [rf(0)], selecting(0.9))
    estimate = decision(sweep, 3).evidence[0].estimate
    expected = stats.ttest_rel([0.15, 0.2, 0.4], [0.05] * 3).confidence_interval()
    assert (estimate.n, estimate.low, estimate.high) == pytest.approx((3, *expected))


def test_too_few_units_are_inconclusive_however_clear():
    sweep = Sweep()
    names = sweep.add_experts(7, link=100)
    sweep.add_trials(nested(names, 2, 2), [SV, rf(0)], selecting(0.8), seeds=5)
    for number, reason in ((2, "fewer than 8 experts"), (3, "fewer than 3 mixtures")):
        (evidence,) = decision(sweep, number).evidence
        assert evidence.estimate.low > 0
        assert (evidence.verdict, evidence.reason) == ("inconclusive", reason)


@pytest.mark.parametrize(
    "other", [{"variant": "batch_size=5315"}, {"generation": 2}, {"rank_by": "symbol_entropy"}]
)
def test_other_settings_are_shown_apart_even_with_more_mixtures(other):
    sweep = Sweep()
    names = sweep.add_experts(20)
    sweep.add_trials(nested(names, 2, 8)[3:], [SV, rf(0)], selecting(-0.5), study="other", **other)
    sweep.add_trials(nested(names, 2, 3), [SV, rf(0)], selecting(0.5))
    decided = decision(sweep, 3)
    found = [
        (each.estimate.value, each.estimate.n) for each in (*decided.evidence, *decided.elsewhere)
    ]
    assert found == [(0.5, 3), (-0.5, 5)]


def test_an_objectives_options_are_not_pooled():
    sweep = Sweep()
    mixtures = nested(sweep.add_experts(8), 2, 3)
    sweep.add_trials(mixtures, [rf(0)], selecting(-0.5), objective_options="reward=message")
    sweep.add_trials(mixtures, [SV, rf(0)], selecting(0.5))
    decided = decision(sweep, 3)
    assert [each.estimate.value for each in (*decided.evidence, *decided.elsewhere)] == [0.5, -0.5]


def test_the_population_nearest_to_the_paper_decides():
    sweep = Sweep()
    for size, amount in ((64, -0.5), (128, 0.5)):
        settings = {"agents": {"hidden_size": size}}
        names = sweep.add_experts(8, f"hidden_size={size}", settings=settings, prefix=f"h{size}-")
        sweep.add_trials(nested(names, 2, 3), [SV, rf(0)], selecting(amount))
    (evidence,) = decision(sweep, 3).evidence
    assert (evidence.setting.population, evidence.estimate.value) == ("hidden_size=128", 0.5)


def test_the_length_with_most_mixtures_decides_and_lengths_are_never_paired():
    sweep = Sweep()
    mixtures = nested(sweep.add_experts(12), 2, 6)
    sweep.add_trials(mixtures[:1], [SV, rf(0)], selecting(-0.5), epochs=2000)
    sweep.add_trials(mixtures[:4], [SV, rf(0)], selecting(0.5), epochs=250)
    sweep.add_trials(mixtures, [SV], epochs=500)
    sweep.add_trials(mixtures, [rf(0)], selecting(-0.5), epochs=600)
    (evidence,) = decision(sweep, 3).evidence
    assert (evidence.setting.epochs, evidence.estimate.n, evidence.estimate.value) == (250, 4, 0.5)


def test_trials_ranked_by_another_column_do_not_test_a_claim_about_topsim():
    sweep = Sweep()
    mixtures = nested(sweep.add_experts(8), 2, 3)
    sweep.add_trials(mixtures, [SV, rf(0)], selecting(0.5), rank_by="symbol_entropy")
    decided = decision(sweep, 3)
    assert decided.verdict == "not tested"
    assert "ranked by symbol_entropy" in decided.why_not_tested
    assert decided.elsewhere[0].estimate.value == 0.5


def test_a_run_counts_once_whatever_lists_it():
    sweep = Sweep()
    mixtures = nested(sweep.add_experts(8), 2, 3)

    def by_seed(row):
        return {"selection": 0.4 * row["seed"]}

    sweep.add_trials(mixtures, [rf(0)], by_seed, seeds=2)
    sweep.add_trials(mixtures, [rf(0)], by_seed, study="again", rule="even")
    sweep.add_trials(mixtures, [rf(0)], by_seed, study="sparse", evaluate_every=10)
    means = build_units(sweep.results()).mixtures
    assert list(means["seeds"]) == [2] * 3
    assert list(means["selection"]) == pytest.approx([0.2] * 3)


def test_studies_names_and_the_order_of_rows_do_not_matter():
    results = paper_like(seeds=1, curves=False, ks=(2, 3))
    changed = {
        name: getattr(results, name).assign(study="x").sample(frac=1, random_state=0)
        for name in ("trials", "weights")
    }

    def estimates(results):
        decisions = decide_claims(build_units(results))
        return pd.DataFrame(each.estimate for one in decisions for each in one.evidence)

    pd.testing.assert_frame_equal(estimates(results), estimates(replace(results, **changed)))


def test_a_partly_run_claim_says_what_is_missing():
    sweep = Sweep()
    alone = [[name] for name in sweep.add_experts(30)]
    for role in ("sender", "receiver"):
        sweep.add_trials(alone, [SV], planted_values(sweep, 1), role=role)
    decided = decision(sweep, 8)
    assert (decided.verdict, decided.coverage) == ("supported", "2 of 4 parts run")
    assert decided.parts_not_run == ["Sender, RF", "Receiver, RF"]


def test_shared_experts_are_reported():
    sweep = Sweep()
    a, b, c, d, e = sweep.add_experts(5)
    sweep.add_trials([[a, b], [a, c], [a, e], [c, d]], [SV, rf(0)], selecting(0.5))
    (evidence,) = decision(sweep, 3).evidence
    assert "share 5 experts, one of which is in 3" in evidence.notes[0]
    assert evidence.details[-1].estimate.n == 2


def test_an_undefined_topsim_is_left_out_and_counted():
    sweep = Sweep()
    sweep.add_experts(10, topsim=[nan, *np.linspace(0.3, 0.4, 9)])
    (evidence,) = decision(sweep, 2).evidence
    assert evidence.estimate.n == 9
    assert evidence.notes == ("1 expert left out for lack of a value.",)
