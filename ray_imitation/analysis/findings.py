"""A sweep's main results as sentences and small tables, for a terminal of 80 columns."""

from collections.abc import Iterator

import pandas as pd

from ray_imitation.analysis.answer import ahead_of_main_claim, main_claim_text
from ray_imitation.analysis.claims import MAIN_CLAIM, Decision, decide_claims
from ray_imitation.analysis.claims.caveats import unranked_mixtures, untrained_experts
from ray_imitation.analysis.populations import last_round
from ray_imitation.analysis.questions.contrasts import power_note, sentence, sweep_contrasts
from ray_imitation.analysis.questions.plots import sweep_plots
from ray_imitation.analysis.reference_values import aggregate_for_paper
from ray_imitation.analysis.replication import replication_caveats
from ray_imitation.analysis.results.aggregate import AggregatedResults
from ray_imitation.analysis.results.frames import Results
from ray_imitation.analysis.searches import winners
from ray_imitation.analysis.tables.selection import selection
from ray_imitation.analysis.wording import counted, legible

MOST_ROWS = 32


def findings(results: Results) -> Iterator[tuple[str, pd.DataFrame | None]]:
    """Paragraphs, some of which head a table. The sweep's own contrasts come first."""
    data = aggregate_for_paper(results)
    decisions, contrasts = decide_claims(data), sweep_contrasts(results)[0]
    main = decisions[MAIN_CLAIM.number - 1]
    for row in contrasts:
        if ahead_of_main_claim(results, row, main):
            yield sentence(row), None
    for paragraph in winners(results):
        yield paragraph, None
    if table := last_round(data):
        columns = {"generalization accuracy": "generalization"}
        shown = table.display.drop(columns=["seeds", "cross play"]).rename(columns=columns)
        yield f"{table.title}, with 95% intervals over seeds", shown.head(MOST_ROWS)
    if main.findings:
        evidence = main.findings[0].evidence
        power = power_note(main.verdict, evidence.reason, evidence.detectable)
        yield main_claim_text(results, main) + power, None
    for caveat in replication_caveats(results, main):
        yield f"{caveat.headline} {caveat.detail}", None
    for row in contrasts:
        if not ahead_of_main_claim(results, row, main):
            yield sentence(row), None
    yield from _followed(data)
    if tested := [each for each in decisions if each.findings]:
        title = "The paper's claims" + (f", for {data.main_set}" if data.main_set else "")
        if any(each.fragile for each in tested):
            title += ". * is fragile: leaving out one expert changes it"
        yield title, pd.DataFrame(map(_verdict_row, tested))
    if untested := [str(each.claim.number) for each in decisions if not each.findings]:
        yield f"Claims of the paper that this sweep does not test: {', '.join(untested)}.", None


def unanswered(results: Results) -> list[str]:
    """Why each of the sweep's contrasts and plots that has no answer has none."""
    return sweep_contrasts(results)[1] + sweep_plots(results)[1]


def warnings_about(results: Results) -> list[str]:
    found = (untrained_experts(results), unranked_mixtures(results))
    return [f"{each.headline} {each.detail}" for each in found if each]


def _followed(data: AggregatedResults) -> Iterator[tuple[str, pd.DataFrame | None]]:
    if not (table := selection(data)):
        return
    shown = table.display.filter(
        ["setting", "role", "k", "objective", "n", "top weight", "selection"]
    )
    settings = list(
        dict.fromkeys(shown.get("setting", [str(data.mixtures["setting"].iloc[0])])[:MOST_ROWS])
    )
    where = settings[0]
    if "setting" in shown:
        where = "; ".join(f"{at}: {setting}" for at, setting in enumerate(settings, 1))
        shown = shown.head(MOST_ROWS).assign(
            setting=lambda rows: rows["setting"].map(lambda s: str(settings.index(s) + 1))
        )
    title = f"Selection at the last epoch, from −1 to 1, over n mixtures ({where})"
    if (more := len(table.display) - MOST_ROWS) > 0:
        title += f". The report has {counted(more, 'more row')}"
    yield title, shown.head(MOST_ROWS)


def _verdict_row(decision: Decision) -> dict[str, str]:
    estimates = [each.evidence.estimate for each in decision.findings]
    return {
        "claim": f"{decision.claim.number:>2} {decision.claim.short_title}",
        "verdict": decision.verdict + "*" * decision.fragile,
        "estimate [95%]": f"{len(estimates)} parts" if estimates[1:] else legible(estimates[0]),
        "n": str(min(each.n for each in estimates)),
    }
