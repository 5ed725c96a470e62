"""Contrasts as a table, and as sentences."""

from collections.abc import Iterator

import pandas as pd

from ray_imitation.analysis.questions.contrasts import compare
from ray_imitation.analysis.questions.sources import shown
from ray_imitation.analysis.report.table import Cells, Table, table_of
from ray_imitation.analysis.results.frames import Results
from ray_imitation.analysis.stats.intervals import Estimate
from ray_imitation.analysis.stats.verdicts import Verdict
from ray_imitation.analysis.wording import counted, with_interval
from ray_imitation.errors import InputError
from ray_imitation.spec.questions import ContrastSection, Filter

_ALWAYS_NAMED = ("role", "k", "epochs")


def contrast_rows(
    results: Results, name: str, contrast: ContrastSection, key: str
) -> Iterator[Cells]:
    found = compare(results, contrast, key)
    settings = pd.DataFrame([each.setting for each in found])
    named = [
        column
        for column in settings
        if column in (*contrast.where, *_ALWAYS_NAMED) or settings[column].nunique(dropna=False) > 1
    ]
    for each in found:
        evidence, expected = each.evidence, contrast.expect is not None
        row = _about(name, contrast) | {
            "estimate": evidence.estimate,
            "n": evidence.estimate.n,
            "verdict": str(evidence.verdict) if expected else "",
            "fragile": expected and evidence.fragile,
            "reason": evidence.reason if expected else evidence.obstacle,
            "unit": evidence.unit,
            "over": counted(evidence.estimate.n, evidence.unit),
            "paired_by": each.paired_by,
            "of_mean": each.sides[0].value,
            "minus_mean": each.sides[1].value,
            "conditions": ", ".join(
                f"{c}={shown(v)}" for c, v in each.setting.items() if c in named
            ),
            "notes": " ".join(each.notes),
        }
        yield row | {column: value for column, value in each.setting.items() if column not in row}


def sweep_contrasts(results: Results) -> tuple[list[Cells], list[str]]:
    """Their rows, and the faults. A contrast that cannot be answered costs no other its answer."""
    rows, faults = [], []
    for name, contrast in results.info.contrasts.items():
        try:
            rows += list(contrast_rows(results, name, contrast, f"contrasts.{name}"))
        except InputError as error:
            faults.append(str(error))
            unanswered = {"estimate": Estimate(), "n": 0, "verdict": str(Verdict.NOT_TESTED)}
            rows.append(_about(name, contrast) | unanswered | {"reason": str(error)})
    return rows, faults


def contrasts_table(rows: list[Cells]) -> Table | None:
    caption = (
        "Seeds of one mixture are averaged first, and the 95% intervals allow for experts that "
        "mixtures share. For populations the unit is the seed."
    )
    columns = ("contrast", "metric", "conditions", "estimate", "over", "verdict", "fragile")
    return table_of("This sweep's contrasts", caption, rows, columns, 3, keys=())


def sentence(row: Cells) -> str:
    if not row["n"]:
        return f"{row['contrast']}: not tested."
    sides = f"{row['of']} minus {row['minus']}" if row["minus"] else row["of"]
    conditions = f" ({row['conditions']})" if row["conditions"] else ""
    verdict = row["verdict"].capitalize() + ", but fragile" * bool(row["fragile"])
    ruling = ": ".join(part for part in (verdict, row["reason"]) if part)
    return (
        f"{row['contrast']}: {row['metric']} for {sides} is {with_interval(row['estimate'], 3)} "
        f"over {row['over']}{conditions}." + f" {ruling[:1].upper()}{ruling[1:]}." * bool(ruling)
    )


def _about(name: str, contrast: ContrastSection) -> Cells:
    sides = {"of": _described(contrast.of), "minus": _described(contrast.minus)}
    return {"contrast": name, "metric": contrast.metric, **sides, "expect": contrast.expect}


def _described(wanted: Filter) -> str:
    return ", ".join(f"{name}={'/'.join(map(shown, values))}" for name, values in wanted.items())
