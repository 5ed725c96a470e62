"""A dry run: what a sweep would train, and for how long. Nothing is written."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from ray_imitation.planning import cost
from ray_imitation.planning.head_starts import HeadStarts
from ray_imitation.planning.rows import Listing, Planned
from ray_imitation.store.folder import Store

_GROUP = ["study", "role", "objective", "k", "epochs"]


@dataclass(frozen=True)
class DryRun:
    name: str
    trials: int
    reused: int
    estimated_seconds: float  # on `slots` workers
    core_seconds: float
    slots: int
    gpu_seconds: float
    upper_bound: bool  # until the experts are trained, the number of mixtures is not certain
    problems: tuple[str, ...]
    list: list[dict[str, Any]]  # a row for each trial
    trained: int = 0

    def table(self) -> pd.DataFrame:
        """The trials, counted by study and objective."""
        frame = pd.DataFrame(self.list, dtype=object).fillna(dict.fromkeys(_GROUP, ""))
        frame["seconds"] = frame["seconds"].where(~frame["stored"].astype(bool), 0)
        table = frame.groupby(_GROUP, sort=False).agg(
            trials=("stored", "size"), stored=("stored", "sum"), time=("seconds", "sum")
        )
        times = table["time"].map(cost.duration)
        return table.astype({"stored": int}).assign(time=times).reset_index()

    def __repr__(self) -> str:
        text = (
            f"{'At most ' * self.upper_bound}{self.trials:,} trials, of which {self.reused:,} are "
            f"stored. The rest take about {cost.duration(self.core_seconds)} on one core, or "
            f"{cost.duration(self.estimated_seconds)} on {self.slots} here."
        )
        if self.reused < self.trials:
            text += (
                "\nOn one large GPU, one trial at a time: roughly "
                f"{cost.duration(self.gpu_seconds)}, going by a prototype. "
                "`bench --device cuda` times your own card."
            )
        return text


def dry_run_of(
    name: str, planned: Planned, store: Store, backend: str, slots: int, starts_ray: bool
) -> DryRun:
    trials = _listed(planned, store, backend)
    to_train = [trial for trial in trials if not trial["stored"]]
    stages = [
        [t["seconds"] for t in to_train if (t["role"] == "expert") == is_expert]
        for is_expert in (True, False)
    ]
    start = cost.START_SECONDS if to_train and starts_ray else 0
    return DryRun(
        name=name,
        trials=len(trials),
        reused=len(trials) - len(to_train),
        estimated_seconds=start + sum(cost.wall_seconds(stage, slots) for stage in stages),
        core_seconds=sum(map(sum, stages)),
        slots=slots,
        gpu_seconds=sum(trial["gpu_seconds"] for trial in to_train),
        upper_bound=bool(planned.waiting),
        problems=tuple(planned.problems),
        list=trials,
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
