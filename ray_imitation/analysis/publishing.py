"""What goes into a sweep's folder under OUT/reports: the report, and the experts' languages."""

import re
from pathlib import Path

import pandas as pd

from ray_imitation.analysis.claims import decide_claims
from ray_imitation.analysis.claims.caveats import caveats, remarks
from ray_imitation.analysis.figures import FIGURES
from ray_imitation.analysis.report.samples import sample_messages
from ray_imitation.analysis.report.write import Report, write_folder
from ray_imitation.analysis.results.frames import Results
from ray_imitation.analysis.results.loading import results_of, spaced
from ray_imitation.analysis.tables import build_tables
from ray_imitation.analysis.units import build_units
from ray_imitation.game.world import training_objects
from ray_imitation.store.folder import Store
from ray_imitation.store.plan import Plan, teacher_record
from ray_imitation.tabular.writing import write_csv


def publish(plan: Plan, store: Store) -> tuple[Results, Path]:
    results, folder = results_of(plan, store), store.out / "reports" / plan.name
    report = write_report(results, folder)
    _write_languages(plan, store, folder / "languages")
    return results, report


def write_report(results: Results, folder: Path) -> Path:
    """Returns the path of report.html."""
    return write_folder(assemble(results), folder)


def assemble(results: Results) -> Report:
    units = build_units(results)
    decisions, warnings = decide_claims(units), caveats(units)
    return Report(
        results,
        build_tables(units, decisions),
        {name: build(units) for name, build in FIGURES.items()},
        [caveat.headline for caveat in warnings],
        {"decisions": decisions, "caveats": warnings, "remarks": remarks(units)}
        | {"samples": sample_messages(units)},
    )


def _write_languages(plan: Plan, store: Store, folder: Path) -> None:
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
            write_csv(table, folder / f"{stem}.csv")
