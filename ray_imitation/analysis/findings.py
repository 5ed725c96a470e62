"""A sweep's main results as small tables of text, for a terminal of 80 columns."""

import pandas as pd

from ray_imitation.analysis.claims import Decision, decide_claims
from ray_imitation.analysis.results.frames import Results
from ray_imitation.analysis.tables.selection import selection
from ray_imitation.analysis.units import build_units
from ray_imitation.analysis.wording import with_interval

MOST_ROWS = 32


def findings(results: Results) -> list[tuple[str, pd.DataFrame]]:
    units, tables = build_units(results), []
    if followed := selection(units):
        title = (
            "Which experts the imitator followed. Selection is 1 if only the highest-ranked, 0 if "
            "all alike, −1 if only the lowest; n counts mixtures."
        )
        columns = ["setting", "role", "k", "objective", "n", "top weight", "selection"]
        tables.append((title, followed.display.filter(columns).head(MOST_ROWS)))
    return [*tables, ("The paper's claims", pd.DataFrame(map(_verdict_row, decide_claims(units))))]


def _verdict_row(decision: Decision) -> dict[str, str]:
    evidence, summary = [each.evidence for each in decision.findings], ""
    if len(evidence) == 1:
        summary = with_interval(evidence[0].estimate)
    elif evidence:
        summary = (
            f"in {sum(e.verdict == decision.verdict for e in evidence)} of {len(evidence)} parts"
        )
    return {
        "claim": f"{decision.claim.number:>2} {decision.claim.short_title}",
        "verdict": decision.verdict + "*" * bool(evidence and decision.parts_not_run),
        "estimate [95%]": summary,
        "n": str(min((each.estimate.n for each in evidence), default="")),
    }
