"""What a report opens with: the answer in two sentences, and what the answer is about."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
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
        values = [each["estimate"].value for each in rows]
        found = f"from {number(min(values))} to {number(max(values))} in {len(rows)} settings"
        verdicts = Counter(each["verdict"] for each in rows)
        ruling = " and ".join(
            f"{verdict} in {count} of them" for verdict, count in verdicts.items()
        )
    else:
        over = "; ".join(filter(None, (row["over"], row["conditions"])))
        found = estimate_text(row["estimate"], over)
        ruling = _ruling(row["verdict"], row["fragile"], row["reason"])
        ruling += ", though not after Holm's correction" * row["fails_holm"]
    if not asked.expect:
        return f"The {subject} is {found}. The contrast has no `expect`, and so no verdict."
    return f"The {subject} is {found}. The expectation that this is {asked.expect} is {ruling}."


def _of_main_claim(decision: Decision) -> str:
    finding = decision.findings[0]
    evidence = finding.evidence
    ruling = _ruling(decision.verdict, decision.fragile, evidence.reason)
    reinforced, supervised = (number(finding.details[f"under {n}"].value) for n in ("RF", "SV"))
    difference = estimate_text(evidence.estimate, counted(evidence.estimate.n, evidence.unit))
    return (
        "On a scale from −1 to 1, the imitators' preference for their most compositional expert "
        f"is {reinforced} under reinforcement and {supervised} under supervision, a difference of "
        f"{difference}. The paper's main claim, that reinforcement favours that expert more, is "
        f"{ruling}."
    )


def _ruling(verdict: str, fragile: bool, reason: str) -> str:
    if verdict == Verdict.INCONCLUSIVE:
        return f"inconclusive: {reason}"
    return verdict + ", but leaving out one expert changes that" * fragile


def games(results: Results) -> list[str]:
    """A sentence for each game and channel that the sweep's agents have."""
    pairs = ((_described(s.game), _described(s.channel)) for s in results.info.expert_sets)
    return [f"The game is {game}, and the channel is {way}." for game, way in dict.fromkeys(pairs)]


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
        "for an imitator Receiver": results.trials.query("role == 'receiver'"),
        "per symbol": results.trials.query("role == 'sender'").assign(expert_set=None),
    }
    parts = []
    for per, frame in frames.items():
        rows = frame.reindex(columns=["expert_set", "chance"]).dropna(subset="chance")
        levels = dict.fromkeys(
            f"{chance:.2g} among {among} candidates"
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
    if count in (0, len(experts)):
        return None
    return Caveat(
        "This sweep pools experts that had been seen with new ones.",
        f"The results of {count} of its {len(experts)} experts (shipped seeds 0 to 29) were known "
        "when the rules for the paper's claims were fixed, so the verdicts on those claims are "
        "not an independent test.",
    )
