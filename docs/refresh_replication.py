"""Rewrite the figures in replication.md and the README from the trials stored in results/."""

import re
import shutil
import tempfile
from pathlib import Path

import pandas as pd

from ray_imitation import load_results
from ray_imitation.analysis import reference_values as published
from ray_imitation.analysis.publishing import write_report
from ray_imitation.analysis.results import Results
from ray_imitation.analysis.stats.intervals import Estimate
from ray_imitation.analysis.units import build_units
from ray_imitation.analysis.wording import with_interval

ROOT = Path(__file__).resolve().parents[1]
PAGES = (ROOT / "README.md", ROOT / "docs" / "replication.md")
_BLOCK = re.compile(r"(<!-- (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def stored_results() -> Results:
    return load_results("paper-core", ROOT / "results")


def refreshed(page: Path, results: Results, report: Path) -> str:
    """A block is named for a table of the report, or is one of the summaries below."""

    def block(found: re.Match[str]) -> str:
        summary = {"progress": _progress, "headline": _headline, "swings": _swings}.get(found[2])
        text = summary(results, report) if summary else _table(report, found[2])
        return f"{found[1]}{text}\n{found[3]}"

    return _BLOCK.sub(block, page.read_text(encoding="utf-8"))


def _table(report: Path, name: str) -> str:
    path = report / "tables" / f"{name}.md"
    return path.read_text(encoding="utf-8").strip() if path.exists() else "Not run."


def _progress(results: Results, report: Path) -> str:
    done = {"experts": len(results.experts), **results.trials["study"].value_counts()}
    lines = ["| Study | Trials done | Not run |", "|---|---|---|"]
    for study in ("experts", *results.info.settings["studies"]):
        missing = results.info.missing_by_study.get(study, 0)
        lines.append(f"| `{study}` | {done.get(study, 0)} | {missing} |")
    hours, processors = results.info.core_seconds / 3600, results.info.provenance["processor"]
    return "\n".join([*lines, "", f"They took {hours:.1f} hours on {' and '.join(processors)}."])


def _headline(results: Results, report: Path) -> str:
    experts, column = results.experts, "generalization_object_accuracy"
    accuracy, (mean, deviation) = experts[column], published.ACCURACY[column]
    rho = experts["topsim"].corr(accuracy, method="spearman")
    claims = pd.read_csv(report / "tables" / "claims.csv")
    main = claims.query("claim == 3").squeeze()
    gap = Estimate(*main[["estimate", "estimate_low", "estimate_high"]], int(main["n"]))
    same = f"k == {main['k']} and epochs == {main['epochs']} and role == 'sender'"
    top = (
        pd.read_csv(report / "tables" / "selection.csv")
        .query(same)
        .set_index("condition")["top_weight"]
    )
    own = pd.read_csv(report / "tables" / "imitator_topsim.csv").query(same)
    ease = claims.query("claim == 8").set_index("part")["estimate"]
    theirs = {
        role: published.EASE_CORRELATIONS["SV", role, "sol", "topsim"][0]
        for role in ("sender", "receiver")
    }
    return (
        f"- The paper's main claim, that reinforcement selects more, is **{main['verdict']}**"
        f"{', but fragile' * bool(main['fragile'])} for k = {main['k']:.0f} experts at "
        f"{main['epochs']:.0f} epochs. Over {gap.n} pairs, the difference in selection is "
        f"{with_interval(gap)}. A Sender puts {top['SV']:.2f} of its weight on the more "
        f"compositional expert under supervision; under reinforcement, {top['RF λ=0']:.2f} at "
        f"λ = 0 and {top['RF λ=0.1']:.2f} at λ = 0.1.\n"
        "- The imitator does not become compositional by that. Depending on the objective, its own "
        f"topsim is {own['imitator_topsim'].min():.2f} to {own['imitator_topsim'].max():.2f}, "
        f"against its experts' {own['experts_topsim'].mean():.2f}.\n"
        f"- Our {len(experts)} experts generalize to {accuracy.mean():.2f} ± {accuracy.std():.2f} "
        f"of unseen objects (published: {mean} ± {deviation}), and topsim predicts it with "
        f"ρ = {rho:.2f} (published: {published.EXPERT_CORRELATIONS['topsim', column][0]}).\n"
        "- Topsim predicts how fast supervision learns a language, with "
        f"ρ = {ease['Sender, SV']:.2f} for Senders and {ease['Receiver, SV']:.2f} for Receivers "
        f"(published: {theirs['sender']} and {theirs['receiver']})."
    )


def _swings(results: Results, report: Path) -> str:
    lines = [
        "| Objective | Expert's topsim | Last epoch | Second half: median | lowest | highest |",
        "|---|---:|---:|---:|---:|---:|",
    ]
    trials = build_units(results).trials.query("study == 'sender_selection'")
    topsims = results.experts.set_index("expert")["topsim"]
    for trial in trials.itertuples():
        own = results.curves[results.curves["trial"] == trial.trial]
        late = own[(own["metric"] == "accuracy") & (own["epoch"] > trial.epochs / 2)]
        for expert, curve in late.sort_values("epoch").groupby("expert", observed=True)["value"]:
            figures = (topsims[expert], curve.iloc[-1], curve.median(), curve.min(), curve.max())
            cells = (str(trial.condition), *(f"{figure:.2f}" for figure in figures))
            lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def main() -> None:
    results = stored_results()
    with tempfile.TemporaryDirectory() as folder:
        report = write_report(results, Path(folder)).parent
        for figure in ("headline.png", "figure_e3.png"):
            shutil.copy(report / "figures" / figure, ROOT / "docs")
        for page in PAGES:
            page.write_text(refreshed(page, results, report), encoding="utf-8")


if __name__ == "__main__":
    main()
