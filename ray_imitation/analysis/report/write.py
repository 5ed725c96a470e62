"""Write a report's folder: report.html, figures/, tables/ and languages/."""

import base64
import json
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from ray_imitation.analysis import wording
from ray_imitation.analysis.report.drawing import save_plot
from ray_imitation.analysis.report.plot import Plot
from ray_imitation.analysis.report.table import Table
from ray_imitation.analysis.results.frames import Results
from ray_imitation.tabular.writing import write_csv, write_table

# The files of the last report. Only those are removed, so what a user keeps there is safe.
WRITTEN = ".written.json"


@dataclass(frozen=True)
class Report:
    """Tables and plots go by the name of their files. None marks one that this sweep lacks."""

    results: Results
    tables: Mapping[str, Table | None]
    plots: Mapping[str, Plot | None]
    warnings: list[str]  # for every caption, since a table is copied without the page around it
    context: Mapping[str, object]  # whatever else the page's template uses


def write_folder(
    report: Report, folder: Path, languages: Iterable[tuple[str, pd.DataFrame]] = ()
) -> Path:
    """Returns the path of report.html. An earlier report stays whole until all is ready."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".writing-") as temporary:
        staged, images = Path(temporary), {}
        (staged / "figures").mkdir()
        _write_tables(report, staged / "tables")
        for name, plot in report.plots.items():
            if plot:
                save_plot(plot, staged / "figures" / name)
                images[name] = (staged / "figures" / f"{name}.png").read_bytes()
        (staged / "report.html").write_text(render_page(report, images), encoding="utf-8")
        for name, language in languages:
            write_csv(language, staged / "languages" / f"{name}.csv")
        # Released reports kept no list, but their files had these names.
        known = [f"figures/{name}.{kind}" for name in report.plots for kind in ("pdf", "png")]
        known += [
            f"tables/{name}.{kind}" for name in report.tables for kind in ("csv", "md", "tex")
        ]
        _replace_files(staged, folder, known)
        return (staged / "report.html").replace(folder / "report.html")


def _replace_files(staged: Path, folder: Path, known: list[str]) -> None:
    listed = folder / WRITTEN
    earlier = {*known, *(json.loads(listed.read_bytes()) if listed.exists() else ())}
    written = sorted(path.relative_to(staged).as_posix() for path in staged.glob("*/*"))
    for path in list(folder.glob("*/*")):
        if path.relative_to(folder).as_posix() in earlier - set(written):
            path.unlink()
    (staged / WRITTEN).write_text(json.dumps(written))
    (folder / "figures").mkdir(exist_ok=True)
    for name in (WRITTEN, *written):
        (folder / name).parent.mkdir(exist_ok=True)
        (staged / name).replace(folder / name)


def render_page(report: Report, images: Mapping[str, bytes]) -> str:
    """One file that needs no network and runs no script."""
    environment = Environment(
        loader=PackageLoader("ray_imitation.analysis"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"with_interval": wording.with_interval, "counted": wording.counted}
    return environment.get_template("report.html").render(
        results=report.results,
        info=report.results.info,
        tables=report.tables,
        plots=report.plots,
        images={name: base64.b64encode(image).decode() for name, image in images.items()},
        **report.context,
    )


def _write_tables(report: Report, folder: Path) -> None:
    write_table(report.results.experts, folder / "experts")
    write_csv(report.results.trials, folder / "trials.csv")
    write_csv(report.results.weights, folder / "weights.csv")
    if len(report.results.rounds):
        write_csv(report.results.rounds, folder / "rounds.csv")
    for name, table in report.tables.items():
        if table:
            caption = " ".join([f"{table.title}.", table.caption, *report.warnings])
            write_table(table.frame, folder / name, caption, table.display)
