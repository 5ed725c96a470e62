"""ray-imitation correlate"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ray_imitation.cli.common import (
    PATH,
    choice_option,
    encoding_option,
    json_option,
    notice,
    print_json,
    print_table,
    row_names_option,
)
from ray_imitation.errors import InputError

if TYPE_CHECKING:
    from ray_imitation.comparison.correlate import CorrelationMatrix

_PICTURE_SUFFIXES = (".png", ".pdf", ".svg")


@click.command("correlate")
@click.argument("tables", nargs=-1, required=True, type=PATH)
@click.option("--exclude", multiple=True, metavar="ROW", help="Leave this row out. Repeatable.")
@choice_option("--correlation", "spearman", "pearson", help="To print and draw; --json gives both.")
@click.option("--heat-map", type=PATH, help="Draw the matrix in this PNG, PDF or SVG file.")
@row_names_option
@encoding_option
@json_option
def command(
    tables: tuple[Path, ...],
    exclude: tuple[str, ...],
    correlation: str,
    heat_map: Path | None,
    row_names: str | None,
    encoding: str | None,
    as_json: bool,
) -> None:
    """Correlate all columns of score tables, joined by row name.

    A single table, such as one with a row for each run, needs no row names.
    """
    if heat_map and heat_map.suffix.lower() not in _PICTURE_SUFFIXES:
        raise InputError(f"--heat-map {heat_map}: end the name in {', '.join(_PICTURE_SUFFIXES)}.")
    from ray_imitation.comparison.correlate import correlate_tables
    from ray_imitation.tabular.scores import read_scores

    stems_differ = len({path.stem for path in tables}) == len(tables)
    frames = {}
    for path in tables:
        frame, notices = read_scores(path, encoding, row_names, alone=len(tables) == 1)
        frames[path.stem if stems_differ else str(path)] = frame
        notice(*notices)
    matrix = correlate_tables(frames, exclude)
    notice(*matrix.notices)
    if heat_map:
        from ray_imitation.comparison.heat_map import draw_heat_map

        draw_heat_map(matrix, correlation, heat_map)
        notice(f"Heat map: {heat_map}")
    if as_json:
        fields = ("spearman", "spearman_p", "pearson", "pearson_p", "n")
        matrices = {field: matrix.frame(field).to_dict() for field in fields}
        print_json({**matrices, "rows": matrix.rows, "missing_rows": matrix.unmatched})
    else:
        _print(matrix, correlation)


def _print(matrix: CorrelationMatrix, correlation: str) -> None:
    import pandas as pd

    from ray_imitation.comparison.agreement import SIGNIFICANCE, starred

    sizes = {cell.n for row in matrix.cells.values() for cell in row.values()}
    rows = []
    for name, row in matrix.cells.items():
        texts = [name]
        for other, cell in row.items():
            text = starred(getattr(cell, correlation), getattr(cell, f"{correlation}_p"), digits=2)
            texts.append("" if other == name else text + (f" ({cell.n})" if len(sizes) > 1 else ""))
        rows.append(texts)
    n = "n in brackets" if len(sizes) > 1 else f"n = {min(sizes)}"
    title = f"{correlation.capitalize()} correlations ({n}; * p <= {SIGNIFICANCE})"
    print_table(pd.DataFrame(rows, columns=["", *matrix.cells]), title)
