"""Verdicts on the paper's claims. docs/results.md gives the rules."""

from ray_imitation.analysis.claims.catalogue import CLAIMS
from ray_imitation.analysis.claims.verdicts import Claim, Decision, Evidence, Verdict
from ray_imitation.analysis.units import Units

__all__ = ["CLAIMS", "Decision", "Evidence", "Verdict", "decide", "decide_claims"]


def decide_claims(units: Units) -> list[Decision]:
    return [decide(claim, units) for claim in CLAIMS]


def decide(claim: Claim, units: Units) -> Decision:
    gathered = list(claim.gather(units))
    eligible = [
        each
        for each in gathered
        if each.setting.population == units.populations[0]
        and each.setting.generation == 1
        and (each.setting.rank_by == "topsim" or not claim.needs_topsim_ranking)
    ]
    chosen = tuple(
        min(candidates, key=_preference)
        for part in claim.parts
        if (candidates := [each for each in eligible if each.part == part])
    )
    elsewhere = tuple(each for each in gathered if not any(each is used for used in chosen))
    return Decision(claim, chosen, elsewhere)


def _preference(evidence: Evidence) -> tuple[bool, bool, bool, int, int, int]:
    """The paper's settings, then the most units, then the longest trials: never the outcome."""
    setting = evidence.setting
    return (
        setting.rank_by != "topsim",
        setting.variant != "",
        setting.objective_options != "",
        -evidence.estimate.n,
        -setting.epochs,
        setting.evaluate_every,
    )
