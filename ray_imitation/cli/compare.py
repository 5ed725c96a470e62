"""ray-imitation compare"""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ray_imitation.cli.common import (
    PATH,
    encoding_option,
    json_option,
    notice,
    print_json,
    print_table,
    row_names_option,
)
from ray_imitation.errors import InputError

if TYPE_CHECKING:
    from ray_imitation.comparison.compare import Comparison


@click.command("compare")
@click.argument("original", type=PATH)
@click.argument("replication", type=PATH)
@click.option(
    "--threshold", default=1.0, show_default=True, help="List cells that differ by more than this."
)
@row_names_option
@encoding_option
@json_option
def command(
    original: Path,
    replication: Path,
    threshold: float,
    row_names: str | None,
    encoding: str | None,
    as_json: bool,
) -> None:
    """Compare a replication's score table with the original's.

    Each is a CSV or TSV table with row names in the first column and a column per criterion.
    """
    from ray_imitation.comparison.compare import compare_tables
    from ray_imitation.tabular.names import name_key
    from ray_imitation.tabular.scores import read_scores

    before, before_notices = read_scores(original, encoding, row_names)
    after, after_notices = read_scores(replication, encoding, row_names)
    comparison = compare_tables(before, after, threshold)
    notice(*before_notices, *after_notices, *comparison.notices)
    if comparison.overall.n == 0:
        swapped = set(map(name_key, before.index)) & set(map(name_key, after.columns))
        advice = "One has as rows what the other has as columns." if swapped else "Check the names."
        raise InputError(f"{original} and {replication} have no score in common. {advice}")
    if as_json:
        print_json(vars(comparison))
    else:
        _print(comparison)


def _print(comparison: Comparison) -> None:
    import pandas as pd

    from ray_imitation.comparison.agreement import SIGNIFICANCE, starred

    groups = {"overall": {"": comparison.overall}, "row": comparison.rows}
    rows = [
        {
            "over": f"{kind} {name}",
            "n": each.n,
            "Spearman": starred(each.spearman, each.spearman_p),
            "Pearson": starred(each.pearson, each.pearson_p),
            "": each.reason or "",
        }
        for kind, group in (groups | {"column": comparison.columns}).items()
        for name, each in group.items()
    ]
    print_table(pd.DataFrame(rows), f"Correlations (* p <= {SIGNIFICANCE})")
    share = comparison.relative_deviation
    remark = f" ({share:.0%} of the original's mean)" if math.isfinite(share) else ""
    click.echo(f"\nMean absolute deviation: {comparison.mean_absolute_deviation:.3g}{remark}")
    large = comparison.large_differences
    click.echo(f"Cells that differ by more than {comparison.threshold:g}: {len(large)}")
    if large:
        print_table(pd.DataFrame(large))
