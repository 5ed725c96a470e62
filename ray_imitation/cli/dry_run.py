"""`sweep --dry-run`: what would be trained, and for how long. Writes nothing."""

from typing import Any

import click
import pandas as pd

from ray_imitation.cli.common import print_json, print_table
from ray_imitation.execution.options import Options
from ray_imitation.machine import usable_cores
from ray_imitation.planning import cost
from ray_imitation.planning.head_starts import HeadStarts
from ray_imitation.planning.listings import Listing, Planned
from ray_imitation.store.folder import Store

_GROUP = ["study", "role", "objective", "k", "epochs"]


def print_dry_run(
    name: str, planned: Planned, store: Store, options: Options, as_json: bool
) -> None:
    trials = _listed(planned, store, options.backend)
    slots = 1 if options.in_process else max(1, usable_cores() // options.threads)
    to_train = [trial for trial in trials if not trial["stored"]]
    stages = [
        [t["seconds"] for t in to_train if (t["role"] == "expert") == is_expert]
        for is_expert in (True, False)
    ]
    core_seconds = sum(map(sum, stages))
    seconds = sum(cost.wall_seconds(stage, slots) for stage in stages)
    seconds += cost.START_SECONDS if to_train and not options.in_process else 0
    gpu_seconds = sum(trial["gpu_seconds"] for trial in to_train)
    reused = len(trials) - len(to_train)
    if as_json:
        counts = {"name": name, "trials": len(trials), "reused": reused}
        times = {"estimated_seconds": seconds, "core_seconds": core_seconds, "slots": slots}
        times["gpu_seconds"] = gpu_seconds
        print_json(counts | times | {"upper_bound": bool(planned.waiting), "list": trials})
        return
    if trials:
        print_table(_grouped(trials))
    bound = "At most " if planned.waiting else ""
    click.echo(
        f"\n{bound}{len(trials):,} trials, of which {reused:,} are stored. The rest take about "
        f"{cost.duration(core_seconds)} on one core, or {cost.duration(seconds)} on {slots} here."
    )
    if to_train:
        click.echo(
            f"On one large GPU, one trial at a time: roughly {cost.duration(gpu_seconds)}, going "
            "by a prototype. `bench --device cuda` times your own card."
        )


def _listed(planned: Planned, store: Store, backend: str) -> list[dict[str, Any]]:
    """Each distinct trial, under the first study that has it."""
    listed: dict[str, dict[str, Any]] = {}
    for expert in planned.experts:
        own = {"trial": expert.id, "epochs": expert.epochs, "seed": expert.seed}
        listed[expert.id] = dict.fromkeys(_GROUP) | {"study": "experts", "role": "expert"} | own
    for rows, known in ((planned.rows, True), (planned.waiting, False)):
        for row in rows:
            listed.setdefault(row.spec.id, _described(row, known))
    specs = planned.specs | planned.waiting_specs()
    starts = HeadStarts(store).first_epochs(s for id_, s in specs.items() if not store.get(id_))
    for trial, described in listed.items():
        spec, start = specs[trial], starts.get(trial, 0)
        share = 1 - start / max(spec.epochs, 1)
        described |= {
            "stored": trial not in starts,
            "first_epoch": start,
            "seconds": share * cost.trial_seconds(spec, backend),
            "gpu_seconds": share * cost.gpu_seconds(spec),
        }
    return list(listed.values())


def _described(row: Listing, known: bool) -> dict[str, Any]:
    names = "+".join(member.name for member in row.mixture.members)
    found = {"trial": row.spec.id, "mixture": names or None}
    found = found if known else dict.fromkeys(found)
    own = {"study": row.study, "role": row.spec.stage, "epochs": row.spec.epochs}
    return dict.fromkeys(_GROUP) | found | own | row.columns


def _grouped(trials: list[dict[str, Any]]) -> pd.DataFrame:
    frame = pd.DataFrame(trials, dtype=object).fillna(dict.fromkeys(_GROUP, ""))
    frame["seconds"] = frame["seconds"].where(~frame["stored"].astype(bool), 0)
    groups = frame.groupby(_GROUP, sort=False)
    table = groups.agg(trials=("stored", "size"), stored=("stored", "sum"), time=("seconds", "sum"))
    return table.astype({"stored": int}).assign(time=table["time"].map(cost.duration)).reset_index()
