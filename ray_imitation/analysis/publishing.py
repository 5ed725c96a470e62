"""A stored sweep's folder under OUT/reports: the report, and each expert's language as a file."""

import re
from pathlib import Path

import pandas as pd

from ray_imitation.analysis.report import write_report
from ray_imitation.analysis.results.frames import Results
from ray_imitation.analysis.results.loading import results_of, spaced
from ray_imitation.game.world import training_objects
from ray_imitation.store.folder import Store
from ray_imitation.store.plan import Plan, teacher_record
from ray_imitation.tabular.writing import write_csv


def publish(plan: Plan, store: Store) -> tuple[Results, Path]:
    results, folder = results_of(plan, store), store.out / "reports" / plan.name
    report = write_report(results, folder)
    _write_languages(plan, store, folder / "languages")
    return results, report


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
