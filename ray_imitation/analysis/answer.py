"""What a report opens with: the answer in two sentences, and what the answer is about."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import isfinite
from pathlib import Path

import pandas as pd

from ray_imitation.analysis.claims import Decision
from ray_imitation.analysis.claims.caveats import Caveat
from ray_imitation.analysis.questions.contrasts import question
from ray_imitation.analysis.report.table import Cells
from ray_imitation.analysis.results.frames import Results
from ray_imitation.analysis.searches import winners
from ray_imitation.analysis.wording import (
    counted,
    estimate_text,
    number,
    setting_label,
    value_text,
)
from ray_imitation.spec.questions import ContrastSection
from ray_imitation.spec.trials import Scalar
from ray_imitation.stats.verdicts import Verdict
from ray_imitation.store.records import RECORD

MAIN_CLAIM = 3
# The shipped experts whose results were known when the rules for verdicts were fixed.
SEEN_SEEDS = range(30)


@dataclass(frozen=True)
class Answer:
    text: str
    figures: Sequence[str]  # the first of these that the report has goes beside the text


def answer(results: Results, contrasts: list[Cells], decisions: Sequence[Decision]) -> Answer:
    """To the sweep's first contrast, or else to the paper's main claim."""
    if answered := [row for row in contrasts if row["n"]]:
        rows = [row for row in answered if row["contrast"] == answered[0]["contrast"]]
        asked = results.info.contrasts[rows[0]["contrast"]]
        plots = [name for name, plot in results.info.plots.items() if plot.y == asked.metric]
        return Answer(_of_contrast(asked, rows), [*plots, "contrasts"])
    (main,) = (each for each in decisions if each.claim.number == MAIN_CLAIM)
    if main.findings:
        return Answer(_of_main_claim(main), ["headline"])
    figures = [*results.info.plots, "search", "rounds", "generations", "selection_by_epoch"]
    text = " ".join(winners(results)) or (
        "This sweep has no result for a contrast or for the paper's main claim. To ask a question "
        "of its trials, add an entry under `contrasts` to the sweep file."
    )
    return Answer(text, [*figures, "figure_a1"])


def _of_contrast(asked: ContrastSection, rows: list[Cells]) -> str:
    subject, (row, *others) = question(asked), rows
    if others:
        values = [value for each in rows if isfinite(value := each["estimate"].value)]
        found = f"without a value in {len(rows) - len(values)} of {len(rows)} settings"
        if values:
            span = f"from {number(min(values))} to {number(max(values))} in {len(values)} settings"
            found = span if len(values) == len(rows) else f"{span}, and {found}"
        verdicts = Counter(
            _ruling(each["verdict"], each["fragile"], each["fails_holm"]) for each in rows
        )
        ruling = "; ".join(f"{verdict} in {count}" for verdict, count in verdicts.items())
    else:
        over = "; ".join(filter(None, (row["over"], row["conditions"])))
        found = estimate_text(row["estimate"], over)
        ruling = _ruling(row["verdict"], row["fragile"], row["fails_holm"], row["reason"])
    if not asked.expect:
        return f"The {subject} is {found}. The contrast has no `expect`, and so no verdict."
    return f"The {subject} is {found}. The expectation that this is {asked.expect} is {ruling}."


def _of_main_claim(decision: Decision) -> str:
    finding = decision.findings[0]
    evidence = finding.evidence
    ruling = _ruling(decision.verdict, decision.fragile, False, evidence.reason)
    reinforced, supervised = (number(finding.details[f"under {n}"].value) for n in ("RF", "SV"))
    difference = estimate_text(evidence.estimate, counted(evidence.estimate.n, evidence.unit))
    return (
        "On a scale from −1 to 1, the imitators' preference for their most compositional expert "
        f"is {reinforced} under reinforcement and {supervised} under supervision, a difference of "
        f"{difference}. The paper's main claim, that reinforcement favours that expert more, is "
        f"{ruling}."
    )


def _ruling(verdict: str, fragile: bool, fails_holm: bool, reason: str = "") -> str:
    if verdict == Verdict.INCONCLUSIVE:
        return f"inconclusive: {reason}" if reason else verdict
    doubts = ["without one of the experts"] * fragile + ["after Holm's correction"] * fails_holm
    return verdict + (f" (but not {' or '.join(doubts)})" if doubts else "")


def games(results: Results) -> list[str]:
    """A sentence on the games that the sweep's agents play, and one on their channels."""
    sentences = []
    for part in ("game", "channel"):
        kinds = dict.fromkeys(_described(getattr(each, part)) for each in results.info.expert_sets)
        sentences += [f"The {part} is {' or '.join(kinds)}."] if kinds else []
    return sentences


def _described(component: Mapping[str, Scalar]) -> str:
    options = {name: value for name, value in component.items() if name != "use" and value}
    return value_text(component["use"]) + (f" ({setting_label(options)})" if options else "")


def chance_levels(results: Results) -> str:
    """For the caption of whatever shows an accuracy."""
    candidates = {
        each.name: each.game.get("test_candidates") or each.game.get("candidates")
        for each in results.info.expert_sets
    }
    frames = {
        "per object": pd.concat([results.experts, results.rounds]),
        "per answer of an imitator Receiver": results.trials.query("role == 'receiver'"),
        "per symbol": results.trials.query("role == 'sender'").assign(expert_set=None),
    }
    parts = []
    for per, frame in frames.items():
        rows = frame.reindex(columns=["expert_set", "chance"]).dropna(subset="chance")
        levels = dict.fromkeys(
            f"{chance:.3g} among {among} candidates"
            if (among := candidates.get(expert_set))
            else f"1 in {round(1 / chance, 1):,.10g}"
            for expert_set, chance in rows.to_numpy()
        )
        parts += [f"{' or '.join(levels)} {per}"] if levels else []
    return f"Chance accuracy is {'; '.join(parts)}." if parts else ""


def seen_experts(results: Results) -> Caveat | None:
    shipped, speakers = Path(__file__).parents[1] / "shipped", results.languages.speakers
    folders = (next(shipped.glob(f"expert-seed{seed}-*")) for seed in SEEN_SEEDS)
    seen = {json.loads((each / RECORD).read_bytes())["summary"]["language"] for each in folders}
    experts = [speakers[name] for name in results.experts["expert"] if name in speakers]
    count = sum(expert.record.summary.language in seen for expert in experts)
    if not count:
        return None
    pooled = "pools experts that had been seen with new ones"
    return Caveat(
        f"This sweep {pooled if count < len(experts) else 'uses experts that had been seen'}.",
        f"The results of {count} of its {len(experts)} experts (shipped seeds 0 to 29) were known "
        "when the rules for the paper's claims were fixed, so the verdicts on those claims are "
        "not an independent test.",
    )
