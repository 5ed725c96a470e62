"""The claims as tables."""

from collections.abc import Sequence
from dataclasses import asdict
from math import nan

import pandas as pd

from ray_imitation.analysis.claims import Decision, Evidence
from ray_imitation.analysis.tables.table import Row, Table, estimate_columns
from ray_imitation.analysis.wording import counted, with_interval


def claims(decisions: Sequence[Decision]) -> Table:
    numbers, text = [], []
    for decision in decisions:
        claim, parts = decision.claim, {each.part: each for each in decision.evidence}
        for part in claim.parts if parts else [""]:
            evidence = parts.get(part)
            row = {"claim": claim.number, "title": claim.title, "verdict": str(decision.verdict)}
            row |= {
                "part": part,
                "part_verdict": str(evidence.verdict) if evidence else "not tested",
            }
            values = _numbers(evidence) if evidence else {"estimate": nan}
            reason = evidence.reason if evidence else decision.why_not_tested
            numbers.append(
                row | values | {"interval": claim.interval, "rule": claim.rule, "reason": reason}
            )
            text.append(
                {
                    "claim": f"{claim.number}. {claim.title}",
                    "part": part,
                    "verdict": row["part_verdict"],
                }
                | (_text(evidence) if evidence else {})
            )
    columns = [
        "claim",
        "title",
        "verdict",
        "part",
        "part_verdict",
        *_NUMBERS,
        "interval",
        "rule",
        "reason",
    ]
    return Table(
        "The paper's claims",
        "A part is supported if its whole 95% interval lies where it holds, and contradicted if "
        "none of it does. With fewer than 3 mixtures or 8 experts it is inconclusive.",
        pd.DataFrame(numbers).reindex(columns=columns).convert_dtypes(),
        pd.DataFrame(text).fillna(""),
    )


def other_settings(decisions: Sequence[Decision]) -> Table | None:
    pairs = [(decision.claim, each) for decision in decisions for each in decision.elsewhere]
    if not pairs:
        return None
    numbers = [
        {
            "claim": claim.number,
            "part": each.part,
            **_numbers(each),
            "rule_gives": str(each.verdict),
        }
        for claim, each in pairs
    ]
    text = [
        {"claim": f"{claim.number}. {claim.title}", "part": each.part, **_text(each)}
        | {"the rule gives": str(each.verdict)}
        for claim, each in pairs
    ]
    return Table(
        "The claims' statistics in the other settings",
        "These decide no verdict. Where mixtures are ranked by another column, selection, spread "
        "and skew are about that column and not about topsim.",
        pd.DataFrame(numbers),
        pd.DataFrame(text),
    )


_NUMBERS = (
    *("estimate", "estimate_low", "estimate_high", "holds_if", "n", "unit", "population"),
    *("variant", "generation", "rank_by", "epochs", "evaluate_every", "objective_options"),
)


def _numbers(evidence: Evidence) -> Row:
    return {
        **estimate_columns("estimate", evidence.estimate),
        "holds_if": evidence.holds_if,
        "n": evidence.estimate.n,
        "unit": evidence.unit,
        **asdict(evidence.setting),
        "epochs": evidence.setting.epochs or None,
    }


def _text(evidence: Evidence) -> Row:
    return {
        "estimate": with_interval(evidence.estimate, 3),
        "holds if": evidence.holds_if,
        "n": counted(evidence.estimate.n, evidence.unit),
        "setting": str(evidence.setting),
    }
