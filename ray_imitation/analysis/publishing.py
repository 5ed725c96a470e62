"""What goes into a sweep's folder under OUT/reports: the report, and the experts' languages."""

import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from ray_imitation.analysis.claims import decide_claims
from ray_imitation.analysis.claims.caveats import caveats, remarks
from ray_imitation.analysis.figures import FIGURES
from ray_imitation.analysis.questions.plots import sweep_plots
from ray_imitation.analysis.questions.table import contrasts_table, sentence, sweep_contrasts
from ray_imitation.analysis.report.samples import sample_messages
from ray_imitation.analysis.report.write import Report, write_folder
from ray_imitation.analysis.results.frames import Results
from ray_imitation.analysis.results.loading import results_of, spaced
from ray_imitation.analysis.tables import build_tables
from ray_imitation.analysis.units import build_units
from ray_imitation.game.world import training_objects
from ray_imitation.store.folder import Store
from ray_imitation.store.plan import Plan, teacher_record


def publish(plan: Plan, store: Store) -> tuple[Results, Path]:
    results, folder = results_of(plan, store), store.out / "reports" / plan.name
    return results, write_folder(assemble(results), folder, _languages(plan, store))


def write_report(results: Results, folder: Path) -> Path:
    """Returns the path of report.html."""
    return write_folder(assemble(results), folder)


def assemble(results: Results) -> Report:
    units = build_units(results)
    decisions, warnings = decide_claims(units), caveats(units)
    (contrasts, faults), (plots, plot_faults) = sweep_contrasts(results), sweep_plots(results)
    return Report(
        results,
        {"contrasts": contrasts_table(contrasts)} | build_tables(units, decisions),
        plots | {name: build(units) for name, build in FIGURES.items() if name not in plots},
        [caveat.headline for caveat in warnings],
        {
            "caveats": warnings,
            "faults": faults + plot_faults,
            "remarks": remarks(units),
            "contrasts": [(sentence(row), row.get("notes", "")) for row in contrasts],
            "decisions": decisions,
            "samples": sample_messages(units),
        },
    )


def _languages(plan: Plan, store: Store) -> Iterator[tuple[str, pd.DataFrame]]:
    written: set[str] = set()
    for expert in plan.experts:
        if record := teacher_record(store, expert.trial, expert.language):
            objects = training_objects(record.spec.world)
            table = pd.DataFrame(objects).rename(columns=lambda at: f"attribute_{at + 1}")
            table["message"] = [spaced(message) for message in record.outputs()["message"]]
            stem = re.sub(r"[^\w@=.-]+", "_", expert.name)[:60]
            if stem.casefold() in written:
                stem = f"{stem}-{len(written)}"
            written.add(stem.casefold())
            yield stem, table
