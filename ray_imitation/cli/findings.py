"""The terminal summary of `sweep` and `report`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from ray_imitation.cli.common import print_table

if TYPE_CHECKING:
    from ray_imitation.analysis.results.frames import Results


def print_findings(results: Results) -> None:
    from ray_imitation.analysis.findings import findings

    for title, table in findings(results):
        print_table(table, title)
        click.echo()
