"""Verdicts on the paper's claims. docs/verdicts.md gives the rules."""

from ray_imitation.analysis.claims.catalogue import CLAIMS
from ray_imitation.analysis.claims.decisions import Decision, decide
from ray_imitation.analysis.results.aggregate import AggregatedResults

__all__ = ["CLAIMS", "Decision", "decide", "decide_claims"]


def decide_claims(data: AggregatedResults) -> list[Decision]:
    return [decide(claim, data) for claim in CLAIMS]
