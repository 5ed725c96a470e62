"""Write a sweep's report: report.html, figures/ and tables/."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from ray_imitation.analysis.caveats import caveats
from ray_imitation.analysis.claims import decide_claims
from ray_imitation.analysis.figures import BUILDERS, build_plots
from ray_imitation.analysis.figures.drawing import save_plot
from ray_imitation.analysis.page import render_page
from ray_imitation.analysis.results.frames import Results
from ray_imitation.analysis.tables import TABLE_NAMES, Table, build_tables
from ray_imitation.analysis.units import Units, build_units
from ray_imitation.tabular.writing import write_csv, write_table

# Only files with these names are ever removed, so what a user keeps beside them is safe.
_OURS = {
    "figures": [f"{name}.{kind}" for name in BUILDERS for kind in ("pdf", "png")],
    "tables": [f"{name}.{kind}" for name in TABLE_NAMES for kind in ("csv", "md", "tex")],
}


def write_report(results: Results, folder: Path) -> Path:
    """Returns the path of report.html. An earlier report stays whole until all is ready."""
    units = build_units(results)
    decisions = decide_claims(units)
    tables, plots = build_tables(units, decisions), build_plots(units)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".writing-") as temporary:
        staged = Path(temporary)
        for part in _OURS:
            (staged / part).mkdir()
        _write_tables(units, tables, staged / "tables")
        for name, plot in plots.items():
            save_plot(plot, staged / "figures" / name)
        images = {name: (staged / "figures" / f"{name}.png").read_bytes() for name in plots}
        page = render_page(units, decisions, tables, plots, images)
        (staged / "report.html").write_text(page, encoding="utf-8")
        for part, names in _OURS.items():
            _publish(staged / part, folder / part, names)
        return (staged / "report.html").replace(folder / "report.html")


def _write_tables(units: Units, tables: Mapping[str, Table], folder: Path) -> None:
    # A table is copied into a paper without the report around it.
    warnings = [caveat.headline for caveat in caveats(units)]
    for name, table in tables.items():
        caption = " ".join([f"{table.title}.", table.caption, *warnings])
        write_table(table.frame, folder / name, caption, table.display)
    write_table(units.results.experts, folder / "experts")
    write_csv(units.results.trials, folder / "trials.csv")
    write_csv(units.results.weights, folder / "weights.csv")


def _publish(staged: Path, target: Path, ours: list[str]) -> None:
    target.mkdir(exist_ok=True)
    written = {path.replace(target / path.name).name for path in list(staged.iterdir())}
    for name in set(ours) - written:
        (target / name).unlink(missing_ok=True)
