import sys
from pathlib import Path

import click

from ray_imitation.cli.common import json_option, notice, out_option, print_json, sweep_argument

MOST_LINES = 20


@click.command("status")
@sweep_argument
@out_option
@json_option
def command(sweep: str, out: Path, as_json: bool) -> None:
    """Count done, running, failed and missing trials, with each failure's cause."""
    from ray_imitation.store.catalog import NotStartedError, load_plan
    from ray_imitation.store.folder import Store
    from ray_imitation.store.status import STALE, left_behind, status_of

    store = Store(out)
    try:
        plan = load_plan(sweep, store, warn=notice)
    except NotStartedError as error:
        if as_json:
            print_json({"started": False, "trials": None, "done": 0, "running": 0, "failed": 0})
        click.echo(error, err=as_json)
        sys.exit(1)
    status, earlier = status_of(plan, store), left_behind(plan, store)
    counts = status.counts()
    if as_json:
        details = status.details() | {"earlier": earlier}
        print_json({"name": status.name, "started": True} | counts | details)
    else:
        states = ", ".join(f"{counts[key]:,} {key}" for key in list(counts)[1:])
        click.echo(f"{status.name}: {counts['trials']:,} trials; {states}.")
        if status.waiting:
            click.echo(f"Up to {status.waiting:,} of the missing trials wait for their experts.")
        lines = [f"running  {trial}  epoch {epoch:,}" for trial, epoch in status.running.items()]
        lines += [
            f"stopped  {trial}  has a checkpoint, and goes on from epoch {epoch:,}"
            for trial, epoch in status.checkpoints.items()
        ]
        if len(lines) > MOST_LINES:
            lines[MOST_LINES:] = [f"         and {len(lines) - MOST_LINES:,} more"]
        lines += [
            f"failed   {one['trial']}  {one['label']}: {one['cause']}" for one in status.failures
        ]
        lines += [f"damaged  {trial}  {cause}" for trial, cause in status.damaged.items()]
        if status.stale:
            lines.append(f"stale    {len(status.stale):,} stored trials: {STALE}")
        lines += [
            f"earlier  {name} has {count:,} finished trials that this plan leaves out"
            for name, count in earlier.items()
        ]
        for line in lines + [f"problem  {problem}" for problem in status.problems]:
            click.echo(line)
    sys.exit(0 if status.complete else 1)
