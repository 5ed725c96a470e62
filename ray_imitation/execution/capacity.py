"""In Tune's process: what a worker is given, and how many a cluster can run at once."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ray_imitation.execution.cards import Card
from ray_imitation.execution.options import TRIALS_PER_GPU, Options
from ray_imitation.execution.protocol import Capacity

Node = dict[str, Any]  # an entry of `ray.nodes()`

_MEMORY_SHARE = 0.7  # of a card's, that trials are planned to fill


def allotment(
    options: Options, nodes: Sequence[Node], cards: Sequence[Card]
) -> tuple[Capacity, list[str]]:
    """With notices for the user. `cards` are those of the nodes' that were free to be tried."""
    working = [card for card in cards if not card.problem]
    problems = "; ".join(sorted({card.problem for card in cards if card.problem}))
    gpus, notices = options.gpus_per_trial, []
    if gpus is None:
        gpus = float(any(map(gpus_of, nodes)) and bool(working or not cards))
        if problems and not working:
            notices.append(f"No GPU can be used ({problems}), so trials run on the cores.")
    if problems and working:
        notices.append(
            f"Some GPUs cannot be used ({problems}): hide them with CUDA_VISIBLE_DEVICES."
        )
    capacity = Capacity(0, options.cpus_per_trial, gpus, "")
    if gpus and options.trials_per_gpu:
        capacity = replace(capacity, together=max(1, int(options.trials_per_gpu * min(gpus, 1))))
    elif gpus and working:
        memory = _MEMORY_SHARE * min(gpus, 1) * min(card.memory for card in working)
        together = max(1, int(TRIALS_PER_GPU * min(gpus, 1)))
        capacity = replace(capacity, together=together, memory=memory)
    capacity = on_nodes(capacity, nodes)
    cores = sum(node["Resources"].get("CPU", 0) for node in nodes)
    idle = cores - capacity.slots * capacity.cpus_per_trial
    if gpus and options.gpus_per_trial is None and idle >= 2:
        notices.append(
            f"{idle:g} cores stay idle. --gpus-per-trial 0.5 gives each card a second core; or run "
            "another sweep beside this one, with --gpus-per-trial 0 and its own --out."
        )
    return capacity, notices


def on_nodes(capacity: Capacity, nodes: Sequence[Node]) -> Capacity:
    cpus, gpus = capacity.cpus_per_trial, capacity.gpus_per_trial
    offers = [(node["Resources"].get("CPU", 0), gpus_of(node)) for node in nodes]
    slots = sum(min(_fitting(cpu, cpus), _on_gpus(gpu, gpus)) for cpu, gpu in offers)
    kinds = [
        f"{offers.count(offer)} × ({offer[0]:g} CPU, {offer[1]:g} GPU)"
        for offer in sorted(set(offers), reverse=True)
    ]
    return replace(capacity, slots=int(slots), detail=", ".join(kinds) or "none")


def gpus_of(node: Node) -> int:
    return int(node["Resources"].get("GPU", 0))


def can_grow(nodes: Sequence[Node]) -> bool:
    """Whether an autoscaler manages the cluster. Ray has no public way to ask."""
    if any(node.get("Labels", {}).get("ray.io/node-group") for node in nodes):
        return True
    launcher = Path.home() / "ray_bootstrap_config.yaml"
    return launcher.is_file() and "provider" in launcher.read_text()


def _on_gpus(available: float, wanted: float) -> float:
    # Fractions share a card, but no trial spans two.
    return available * _fitting(1, wanted) if 0 < wanted < 1 else _fitting(available, wanted)


def _fitting(available: float, wanted: float) -> float:
    return math.floor(available / wanted + 1e-6) if wanted else math.inf
