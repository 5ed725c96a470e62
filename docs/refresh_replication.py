"""Rewrite the figures in replication.md and the README from the trials stored in results/."""

import re
import shutil
import tempfile
from pathlib import Path

import pandas as pd

from ray_imitation import load_results
from ray_imitation.analysis.report import write_report
from ray_imitation.analysis.results import Results

ROOT = Path(__file__).resolve().parents[1]
PAGES = (ROOT / "README.md", ROOT / "docs" / "replication.md")
_BLOCK = re.compile(r"(<!-- (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def stored_results() -> Results:
    return load_results("paper-core", ROOT / "results")


def refreshed(page: Path, results: Results, report: Path) -> str:
    """A block is named for a table of the report, or is one of the two summaries."""

    def block(found: re.Match[str]) -> str:
        summary = {"progress": _progress, "headline": _headline}.get(found[2])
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
    experts = results.experts
    accuracy = experts["generalization_object_accuracy"]
    rho = experts["topsim"].corr(accuracy, method="spearman")
    pairs = results.trials.query("study == 'nested_mixtures'")
    weights = results.weights.query("study == 'nested_mixtures' and rank == 1")
    top = pairs.merge(weights[["trial", "weight"]]).fillna({"entropy_coeff": -1})
    top = top.pivot_table("weight", "mixture", "entropy_coeff")[[0.1, -1]].dropna()
    verdict = pd.read_csv(report / "tables" / "claims.csv").query("claim == 3")["verdict"].item()
    return (
        f"- Our {len(experts)} experts generalize to {accuracy.mean():.2f} ± {accuracy.std():.2f} "
        f"of unseen objects (published: 0.57 ± 0.13), and topsim predicts it with ρ = {rho:.2f} "
        "(published: 0.81).\n"
        f"- Over {len(top)} pairs of experts, a Sender puts {top[0.1].mean():.2f} of its weight on "
        f"the more compositional one under reinforcement (λ = 0.1), and {top[-1].mean():.2f} under "
        f"supervision. The verdict on the paper's main claim is so far **{verdict}**."
    )


def main() -> None:
    results = stored_results()
    with tempfile.TemporaryDirectory() as folder:
        report = write_report(results, Path(folder)).parent
        shutil.copy(report / "figures" / "figure_2.png", ROOT / "docs")
        for page in PAGES:
            page.write_text(refreshed(page, results, report), encoding="utf-8")


if __name__ == "__main__":
    main()
