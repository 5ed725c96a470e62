"""Verdicts on the paper's claims. docs/verdicts.md gives the rules."""

from ray_imitation.analysis.claims.catalogue import CLAIMS
from ray_imitation.analysis.claims.decisions import Decision, decide
from ray_imitation.analysis.results.aggregate import AggregatedResults

__all__ = ["CLAIMS", "MAIN_CLAIM", "Decision", "decide", "decide_claims"]

MAIN_CLAIM = CLAIMS[2]


def decide_claims(data: AggregatedResults) -> list[Decision]:
    return [decide(claim, data) for claim in CLAIMS]
