import sys
from pathlib import Path

import click

from ray_imitation.cli.common import (
    json_option,
    notice,
    out_option,
    print_json,
    sweep_argument,
)
from ray_imitation.cli.findings import print_findings


@click.command("report")
@sweep_argument
@out_option
@json_option
def command(sweep: str, out: Path, as_json: bool) -> None:
    """Write tables, figures and the report from stored results, finished or not."""
    from ray_imitation.store.folder import Store
    from ray_imitation.store.plans import load_plan

    store = Store(out)
    plan = load_plan(sweep, store)

    from ray_imitation.analysis.publishing import publish

    results, report = publish(plan, store)
    info = results.info
    for line in info.notices:
        notice(line)
    if as_json:
        counts = {"trials": info.planned, "done": info.done, "failed": info.failed}
        print_json({"name": info.name} | counts | {"report": report})
    else:
        print_findings(results)
        click.echo(f"{info.done:,} of {info.planned:,} trials are done.\nReport: {report}")
    sys.exit(0 if info.done == info.planned and not plan.problems else 1)
