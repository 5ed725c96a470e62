"""The terminal summary of `sweep` and `report`."""

from __future__ import annotations

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ray_imitation.cli.common import notice, print_table

if TYPE_CHECKING:
    from ray_imitation.analysis.results.frames import Results


def print_findings(results: Results, report: Path | None = None) -> None:
    from ray_imitation.analysis.findings import findings

    for paragraph, table in findings(results):
        click.echo(textwrap.fill(paragraph, 80, break_long_words=False, break_on_hyphens=False))
        if table is not None:
            print_table(table)
        click.echo()
    for name in dict.fromkeys([*results.info.plots, "headline"]):
        if report and (figure := report.parent / "figures" / f"{name}.png").exists():
            click.echo(f"Figure: {figure}")


def print_warnings(results: Results) -> None:
    from ray_imitation.analysis.findings import warnings_about

    for line in warnings_about(results):
        notice(f"Warning: {line}")
