"""Our tables against the published ones, with the tool that compares any replication."""

from collections.abc import Iterator, Mapping

import pandas as pd

from ray_imitation.analysis import published
from ray_imitation.analysis.tables.table import Rows, Table
from ray_imitation.analysis.units import Units
from ray_imitation.analysis.wording import name_of, number
from ray_imitation.comparison.compare import compare_tables

CORRELATION_THRESHOLD = 0.2
ACCURACY_THRESHOLD = 0.05


def against_published(units: Units, tables: Mapping[str, Table]) -> Table | None:
    rows = Rows(units)
    for title, cells, columns, total, threshold in _published_cells(units, tables):
        ours = cells[columns]
        theirs = cells[[f"published_{column}" for column in columns]].set_axis(columns, axis=1)
        count = int((ours.notna() & theirs.notna()).sum().sum())
        if not count:
            continue
        comparison = compare_tables(theirs, ours, threshold)
        large = [f"{each.row} ({each.column})" for each in comparison.large_differences]
        deviation, overall = comparison.mean_absolute_deviation, comparison.overall
        rows.add(
            {"population": units.populations[0], "table": title},
            {"cells": count, "published_cells": total, "mean_absolute_deviation": deviation}
            | {"spearman": overall.spearman, "pearson": overall.pearson, "threshold": threshold}
            | {"over_threshold": len(large), "cells_over_threshold": "; ".join(large)},
            {
                "cells": f"{count} of {total}",
                "mean absolute deviation": number(deviation, 3),
                "ρ": number(overall.spearman),
                "r": number(overall.pearson),
                "far apart": f"{len(large)} by over {threshold:g}",
            },
        )
    return rows.table(
        "Our tables against the published ones",
        "Over the cells that both have, in the setting nearest to the paper's. The correlations "
        "only describe: cells are few and depend on each other, and a table with both signs "
        "correlates highly with any that gets the signs right. Zero-shot accuracy is left out (see "
        "Table A.2). The CSV file names the cells that are far apart.",
    )


def _published_cells(
    units: Units, tables: Mapping[str, Table]
) -> Iterator[tuple[str, pd.DataFrame, list[str], int, float]]:
    both = ["spearman", "pearson"]
    ease = published.EASE_CORRELATIONS
    ease_cells = sum(value is not None for pair in ease.values() for value in pair)
    layouts = (
        ("table_a2", "Table A.2", ["accuracy"], ["mean"], 4, ACCURACY_THRESHOLD),
        ("table_a1", "Table A.1", ["measure"], both, 8, CORRELATION_THRESHOLD),
        ("table_1", "Table 1", ["condition", "role", "ease"], both, 16, CORRELATION_THRESHOLD),
        (
            "table_c1",
            "Table C.1",
            ["condition", "role", "ease", "measure"],
            both,
            ease_cells,
            CORRELATION_THRESHOLD,
        ),
    )
    for name, title, keys, columns, total, threshold in layouts:
        if name not in tables:
            continue
        frame = tables[name].frame
        frame = frame[
            (frame["population"] == units.populations[0]) & frame[f"published_{columns[0]}"].notna()
        ]
        if "epochs" in frame:
            frame = frame.assign(changed=frame["variant"] != "")[frame["generation"] == 1]
            frame = frame.sort_values(["changed", "n", "epochs"], ascending=[True, False, False])
        if "accuracy" in frame:
            frame = frame[~frame["accuracy"].str.startswith("zero-shot")]
        frame = frame.drop_duplicates(keys)
        names = [", ".join(map(name_of, key)) for key in frame[keys].itertuples(index=False)]
        yield title, frame.set_axis(names), columns, total, threshold
