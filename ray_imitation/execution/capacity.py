"""In Tune's process: how many trials a cluster can run at once."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ray_imitation.execution.options import Options
from ray_imitation.execution.protocol import Capacity

Node = dict[str, Any]  # an entry of `ray.nodes()`


def gpus_for(options: Options, nodes: Sequence[Node]) -> float:
    if options.gpus_per_trial is not None:
        return options.gpus_per_trial
    return float(any(node["Resources"].get("GPU", 0) >= 1 for node in nodes))


def capacity_of(nodes: Sequence[Node], cpus: float, gpus: float) -> Capacity:
    offers = [(node["Resources"].get("CPU", 0), node["Resources"].get("GPU", 0)) for node in nodes]
    slots = sum(min(_fitting(cpu, cpus), _on_gpus(gpu, gpus)) for cpu, gpu in offers)
    kinds = [
        f"{offers.count(offer)} × ({offer[0]:g} CPU, {offer[1]:g} GPU)"
        for offer in sorted(set(offers), reverse=True)
    ]
    return Capacity(int(slots), cpus, gpus, ", ".join(kinds) or "none")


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
