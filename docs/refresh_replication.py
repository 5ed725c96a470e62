"""Rewrite from the trials in results/: the figures in replication.md and the README, and the
shipped experts' ease of imitation.
"""

import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from ray_imitation import load_results
from ray_imitation.analysis import reference_values as published
from ray_imitation.analysis.claims import CLAIMS, Decision, decide
from ray_imitation.analysis.claims.measuring import ACCURACIES, GENERALIZATION
from ray_imitation.analysis.figures import FIGURES
from ray_imitation.analysis.questions.power import sample_size
from ray_imitation.analysis.reference_values import aggregate_for_paper
from ray_imitation.analysis.report.drawing import save_plot
from ray_imitation.analysis.results.aggregate import EASE, AggregatedResults
from ray_imitation.analysis.results.grouping import VALIDATION
from ray_imitation.analysis.wording import accuracy_name, counted, legible, number, with_interval
from ray_imitation.stats.verdicts import Evidence

ROOT = Path(__file__).resolve().parents[1]
PAGES = (ROOT / "README.md", ROOT / "docs" / "replication.md")
SHIPPED_EASE = ROOT / "ray_imitation" / "shipped" / "ease.csv"
EFFECT = 0.2  # of selection, for the paragraph on power
_BLOCK = re.compile(r"(<!-- (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
_STUDIES = {
    "experts": "Seeds 0 to 59, 1,000 epochs",
    "first_pairs": "Senders imitate 15 pairs of the first experts, 250 epochs",
    "new_pairs": "The same for the new experts",
    "ease_supervised": "Each first expert alone, both roles, SV, 500 epochs",
    "new_ease": "Each new expert alone, Senders, SV, 500 epochs",
    "ease_reinforce": "Each first expert alone, both roles, λ = 0.1, 500 epochs",
    "receivers": "Receivers imitate 6 pairs, 1,000 epochs",
    "five_experts": "10 mixtures of k = 5, SV and λ = 0.1, 250 epochs",
    "skewed": "The same for k = 3, where 10 target skews give 7 distinct mixtures",
}


@dataclass(frozen=True)
class Stored:
    core: AggregatedResults  # `paper-core`, whose results we saw before the rules were fixed
    whole: AggregatedResults  # `replication`
    first: AggregatedResults  # its pairs of the experts of `paper-core`
    new: AggregatedResults  # its pairs of new experts


def stored() -> Stored:
    core, whole = (load_results(name, ROOT / "results") for name in ("paper-core", "replication"))

    def only(study: str) -> AggregatedResults:
        return aggregate_for_paper(
            replace(whole, trials=whole.trials[whole.trials["study"] == study])
        )

    return Stored(
        aggregate_for_paper(core),
        aggregate_for_paper(whole),
        only("first_pairs"),
        only("new_pairs"),
    )


def refreshed(page: Path, runs: Stored) -> str:
    def block(found: re.Match[str]) -> str:
        return f"{found[1]}{_BLOCKS[found[2]](runs)}\n{found[3]}"

    return _BLOCK.sub(block, page.read_text(encoding="utf-8"))


def shipped_ease(runs: Stored) -> str:
    ease = runs.whole.results.experts[["seed", *EASE]].sort_values("seed")
    return ease.to_csv(index=False, float_format="%.6g", lineterminator="\n")


def _table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = (head, ["---"] * len(head), *rows)
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def _claim(claim: int, data: AggregatedResults) -> Decision:
    return decide(CLAIMS[claim - 1], data)


def _verdict(decision: Decision) -> str:
    return f"{decision.verdict}{', but fragile' * decision.fragile}"


def _evidence(decision: Decision) -> Evidence:
    return decision.findings[0].evidence


def _estimate(decision: Decision) -> str:
    return legible(_evidence(decision).estimate)


def _pairs(decision: Decision) -> str:
    return counted(_evidence(decision).estimate.n, "pair")


def _by_objective(runs: Stored) -> pd.DataFrame:
    columns = ["favourite", "top_weight", "imitator_topsim", "experts_topsim"]
    mixtures = runs.new.mixtures
    mixtures = mixtures.assign(favourite=0.5 + (mixtures["top_weight"] - 0.5).abs())
    return mixtures.groupby("condition", sort=False)[columns].mean()


def _headline(runs: Stored) -> str:
    main, spread, ease = (_claim(claim, runs.new) for claim in (3, 6, 11))
    pooled, means, experts = _claim(3, runs.whole), _by_objective(runs), runs.whole.experts
    own, (mean, deviation) = means["imitator_topsim"], published.ACCURACY[GENERALIZATION]
    return (
        "- The paper's main claim is that selection is higher under reinforcement than under "
        f"supervision. On the new experts that claim is **{_verdict(main)}**: over {_pairs(main)}, "
        f"reinforcement minus supervision is {_estimate(main)}. With so few pairs, the true "
        f"difference would have to be {number(_evidence(main).detectable)} for the test to find it "
        "80% of the time.\n"
        f"- With our first experts added, the difference is {_estimate(pooled)} over "
        f"{_pairs(pooled)}, and the claim is {_verdict(pooled)}. That is not an independent test, "
        "because we had seen the first experts' results before we fixed the rules.\n"
        "- The difference is larger where the two experts differ more in topsim. On the new "
        f"experts this is **{_verdict(spread)}**.\n"
        "- Imitators prefer the language that is quicker to learn, even after allowing for "
        f"topsim. On the new experts this is **{ease.verdict}**"
        f"{', but the verdict can become inconclusive if one pair is left out' * ease.fragile}.\n"
        "- An imitator's own language is less compositional than its experts' languages. Its "
        f"topsim is {own.min():.2f} to {own.max():.2f}, depending on the objective, and theirs is "
        f"{means['experts_topsim'].mean():.2f}.\n"
        f"- Our {len(experts)} experts get {experts[GENERALIZATION].mean():.0%} of unseen objects "
        f"right, with a standard deviation of {experts[GENERALIZATION].std():.0%}. The paper "
        f"reports {mean:.0%} and {deviation:.0%}."
    )


def _power(runs: Stored) -> str:
    new, (pooled,) = _evidence(_claim(3, runs.new)), _claim(3, runs.whole).findings
    size = sample_size(runs.whole.results, pooled, EFFECT)
    power = pooled.evidence.estimate.power(EFFECT, new.estimate.n)
    return (
        f"The new pairs had 80% power to find a difference of {number(new.detectable)} between RF "
        f"and SV. Judging by the variance of all {size.n} pairs, {new.estimate.n} pairs find a "
        f"true difference of {EFFECT} only {power:.0%} of the time, and {size.n} pairs "
        f"{size.power:.0%} of the time. 80% would take {size.needed} pairs. "
        "So this inconclusive verdict is little evidence against the claim."
    )


def _confirmation(runs: Stored) -> str:
    def cell(decision: Decision) -> str:
        return f"{_estimate(decision)} over {_pairs(decision)}: {_verdict(decision)}"

    columns = {"New experts": runs.new, "First experts": runs.first, "All": runs.whole}
    rows = (
        [f"{claim.number}. {claim.short_title}", claim.parts[0]]
        + [cell(decide(claim, data)) for data in columns.values()]
        for claim in CLAIMS
        if claim.number in (3, 4, 11)
    )
    return _table(["Claim", "Statistic", *columns], rows)


def _widest(runs: Stored) -> str:
    """The new pairs that match the design of `paper-core`."""
    results, earlier = runs.new.results, _claim(3, runs.core)
    count = earlier.findings[0].evidence.estimate.n
    pairs = results.trials.groupby("mixture").first()
    gaps = 2 * (pairs["experts_topsim"] - pairs["lowest_topsim"])
    widest = gaps.nlargest(count)
    trials = results.trials[results.trials["mixture"].isin(widest.index)]
    alone = _claim(3, aggregate_for_paper(replace(results, trials=trials)))
    return (
        f"In the {len(gaps) - count} closest new pairs, topsim differs by less than "
        f"{widest.min():.3f}. `paper-core` took only the {count} widest pairs of the first "
        f"experts, where claim 3's estimate was {_estimate(earlier)} at the last epoch. On the "
        f"{count} widest new ones it is {_estimate(alone)}."
    )


def _ease(runs: Stored) -> str:
    slopes = _claim(11, runs.new).findings[0].details
    return (
        "On the new pairs, the slope of selection (RF − SV) on the pair's gap in topsim is "
        f"{with_interval(slopes['slope on topsim alone'], 1)}. "
        "With the gap in T held constant, it is "
        f"{with_interval(slopes['slope on topsim, given T'], 1)}."
    )


def _objectives(runs: Stored) -> str:
    head = ["Objective", "Weight on its favourite", "On the more compositional"]
    rows = ([name, *map(number, means)] for name, means in _by_objective(runs).iterrows())
    trials = runs.new.results.trials
    below = (trials["imitator_topsim"] < trials["lowest_topsim"]).sum()
    return (
        f"The imitator's topsim is below that of both its experts "
        f"in {below} of the {len(trials)} runs on the new "
        "pairs. These are their means, at the last epoch:\n\n"
    ) + _table([*head, "Imitator's topsim", "Experts' topsim"], rows)


def _verdicts(runs: Stored) -> str:
    def rows() -> Iterator[Sequence[object]]:
        for claim in CLAIMS:
            decision = decide(claim, runs.whole)
            evidence = [each.evidence for each in decision.findings]
            least, most = (pick(each.estimate.n for each in evidence) for pick in (min, max))
            over = f"{least} to " * (least < most) + counted(most, evidence[0].unit)
            shown = _estimate(decision) if len(evidence) == 1 else f"{len(evidence)} parts"
            yield claim.number, claim.title, _verdict(decision), shown, over

    return _table(["#", "Claim", "Verdict", "Estimate", "Over"], rows())


def _accuracy(runs: Stored) -> str:
    """The part of claim 12 that decides it."""
    parts = {finding.part: finding.evidence for finding in _claim(12, runs.whole).findings}
    evidence = parts["SOL, Sender, RF"]
    rho = evidence.rows[["topsim", VALIDATION]].corrwith(evidence.rows["sol"], method="spearman")
    return (
        f"Over the {evidence.estimate.n} first experts, the SOL of a Sender under RF correlates "
        f"more with its expert's validation accuracy (ρ = {number(rho[VALIDATION])}) than with "
        f"topsim ({number(rho['topsim'])}). Topsim's lead is {legible(evidence.estimate)}."
    )


def _published(runs: Stored) -> str:
    experts = runs.whole.experts
    rows = [
        (
            f"Accuracy: {accuracy_name(column)}",
            f"{experts[column].mean():.2f} ± {experts[column].std():.2f}",
            f"{mean} ± {deviation}",
        )
        for column, (mean, deviation) in published.ACCURACY.items()
        if column in ACCURACIES
    ]
    for measure in ("topsim", "bosdis", "posdis"):
        rho = experts[measure].corr(experts[GENERALIZATION], method="spearman")
        theirs = published.EXPERT_CORRELATIONS[measure, GENERALIZATION][0]
        rows.append((f"ρ of {measure} with generalization", number(rho), number(theirs)))
    for finding in _claim(8, runs.whole).findings:
        (role, arm), estimate = finding.part.split(", "), finding.evidence.estimate
        key = ("SV" if arm == "SV" else "RF λ=0.1", role.lower(), "sol", "topsim")
        name = f"ρ of topsim with SOL: {finding.part} ({estimate.n} experts)"
        rows.append((name, number(estimate.value), number(published.EASE_CORRELATIONS[key][0])))
    return _table(["Figure", "Ours", "Published"], rows)


def _longer(runs: Stored) -> str:
    trials = runs.core.trials.query("study == 'sender_selection'").set_index("trial")
    curves = runs.core.results.curves.query("metric == 'accuracy' and epoch > 1000")
    supervised = trials.index[trials["objective"] == "supervised"].item()
    swing = curves.loc[curves["trial"] == supervised, "value"]
    ends = ", ".join(f"{row.selection:.2f} under {row.condition}" for row in trials.itertuples())
    return (
        f"At 2,000 epochs we have one pair, and there supervision selects most: "
        f"selection is {ends}. But in "
        "the second half of the supervised run, its accuracy on an expert swings between "
        f"{swing.min():.2f} and {swing.max():.2f}."
    )


def _receivers(runs: Stored) -> str:
    decision, trials = _claim(10, runs.whole), runs.whole.results.trials
    lowest = trials[trials["study"] == "receivers"].groupby("objective")["min_accuracy"].mean()
    return (
        f"Over {_pairs(decision)} of new experts at 1,000 epochs, "
        "Receivers learn both languages. Mean "
        f"accuracy on the worse-learned language is {number(lowest['supervised'])} under SV and "
        f"{number(lowest['reinforce'])} under RF λ=0, a difference of {_estimate(decision)}."
    )


def _five(runs: Stored) -> str:
    (five,) = (
        each.evidence.estimate for each in _claim(3, runs.whole).elsewhere if each.key["k"] == 5
    )
    fading = _claim(7, runs.whole)
    return (
        f"Over {five.n} mixtures of five new experts, RF (λ = 0.1) adds only {legible(five)} to "
        "the selection under SV. On the pairs of their lowest and highest experts it adds more, by "
        f"{_estimate(fading)}. That is the direction of claim 7, which is {_verdict(fading)}."
    )


def _skewed(runs: Stored) -> str:
    skew = _claim(5, runs.whole)
    (steepest,) = (each for each in skew.findings if (each.part, each.key["k"]) == ("RF", 3))
    (spread,) = (
        each.evidence.estimate for each in _claim(6, runs.whole).elsewhere if each.key["k"] == 3
    )
    return (
        f"None of claim 5's {len(skew.findings)} slopes of selection on skew excludes 0, after "
        f"Bonferroni's correction. The steepest is {legible(steepest.evidence.estimate)}, under RF "
        f"on the {spread.n} skewed mixtures of three. On those, claim 6's slope on spread has the "
        f"wrong sign: {legible(spread)}."
    )


def _studies(runs: Stored) -> str:
    results = runs.whole.results
    counts = {"experts": len(results.experts), **results.trials["study"].value_counts()}
    rows = ((f"`{study}`", text, counts[study]) for study, text in _STUDIES.items())
    return _table(["Study", "What it is", "Trials"], rows)


_BLOCKS: dict[str, Callable[[Stored], str]] = {
    "headline": _headline,
    "confirmation": _confirmation,
    "power": _power,
    "widest": _widest,
    "ease": _ease,
    "objectives": _objectives,
    "verdicts": _verdicts,
    "accuracy": _accuracy,
    "published": _published,
    "longer": _longer,
    "receivers": _receivers,
    "five": _five,
    "skewed": _skewed,
    "studies": _studies,
}


def _draw(name: str, data: AggregatedResults) -> None:
    plot = FIGURES[name](data)
    assert plot, f"results/ lacks the trials for {name}"
    with tempfile.TemporaryDirectory() as folder:
        save_plot(plot, Path(folder, name))
        shutil.copy(Path(folder, f"{name}.png"), ROOT / "docs")


def main() -> None:
    runs = stored()
    for page in PAGES:
        page.write_text(refreshed(page, runs), encoding="utf-8")
    SHIPPED_EASE.write_text(shipped_ease(runs), encoding="utf-8")
    _draw("headline", runs.new)
    _draw("figure_e3", runs.core)


if __name__ == "__main__":
    main()
