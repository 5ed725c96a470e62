"""A sweep's main results as small tables of text, for a terminal of 80 columns."""

import pandas as pd

from ray_imitation.analysis.claims import Decision, decide_claims
from ray_imitation.analysis.intervals import mean_interval
from ray_imitation.analysis.results.frames import Results
from ray_imitation.analysis.settings import MIXTURE_SETTING, by_setting, grouped
from ray_imitation.analysis.units import Units, build_units
from ray_imitation.analysis.wording import counted, interval, name_of, number, with_interval

MOST_ROWS = 32


def findings(results: Results) -> list[tuple[str, pd.DataFrame]]:
    units = build_units(results)
    tables = [_followed(units)] if len(units.mixtures) else []
    return [*tables, _verdicts(units)]


def _followed(units: Units) -> tuple[str, pd.DataFrame]:
    settings = list(by_setting(units.mixtures, MIXTURE_SETTING))
    rows: list[dict[str, str]] = []
    legend = []
    for index, (setting, mixtures) in enumerate(settings, start=1):
        if len(rows) < MOST_ROWS:
            legend.append(f"{index}: {setting}")
        for key, one in grouped(mixtures, ["role", "k", "condition"]):
            selection = mean_interval(one["selection"])
            rows.append(
                {
                    **({"set": str(index)} if len(settings) > 1 else {}),
                    "role": name_of(key["role"]),
                    "k": str(key["k"]),
                    "objective": key["condition"],
                    "n": str(selection.n),
                    "top weight": number(one["top_weight"].mean()),
                    "selection": number(selection.value),
                    "95% interval": interval(selection.low, selection.high),
                }
            )
    rankings = units.mixtures["rank_by"].unique()
    column = rankings[0] if len(rankings) == 1 else "rank"
    where = f"Set {'; set '.join(legend)}." if len(settings) > 1 else f"Setting: {settings[0][0]}."
    title = (
        f"Which experts the imitator followed. Selection is 1 if only the one of highest {column}, "
        f"0 if all alike, −1 if only the lowest; n counts mixtures. {where}"
    )
    if len(rows) > MOST_ROWS:
        title += f" The report has {counted(len(rows) - MOST_ROWS, 'more row')}."
    return title, pd.DataFrame(rows[:MOST_ROWS])


def _verdicts(units: Units) -> tuple[str, pd.DataFrame]:
    info = units.results.info
    decisions = decide_claims(units)
    title = "The paper's claims"
    if units.populations[0]:
        title += f", for {units.populations[0]}"
    if info.done < info.planned:
        title += f" (unfinished: {info.done:,} of {info.planned:,} trials)"
    if any(decision.coverage for decision in decisions):
        title += ". * marks a claim of which only some parts were run"
    return title, pd.DataFrame([_verdict_row(decision) for decision in decisions])


def _verdict_row(decision: Decision) -> dict[str, str]:
    evidence = decision.evidence
    if len(evidence) == 1:
        estimate = evidence[0].estimate
        large = any(abs(value) >= 1 for value in (estimate.value, estimate.low, estimate.high))
        summary = with_interval(estimate, 2 if large else 3)
    elif evidence:
        agreeing = sum(each.verdict == decision.verdict for each in evidence)
        summary = f"in {agreeing} of {len(evidence)} parts"
    else:
        summary = ""
    return {
        "claim": f"{decision.claim.number:>2} {decision.claim.short_title}",
        "verdict": decision.verdict + "*" * bool(decision.coverage),
        "estimate [95%]": summary,
        "n": str(min(each.estimate.n for each in evidence)) if evidence else "",
    }
