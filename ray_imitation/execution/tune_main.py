"""Tune's process: jobs in, reports out. It holds nothing worth keeping."""

import json
import os
import shutil
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from ray_imitation.execution.capacity import Node, allotment, can_grow, gpus_of, on_nodes
from ray_imitation.execution.cards import Card, try_cards
from ray_imitation.execution.options import Options
from ray_imitation.execution.protocol import Capacity, Notice, Refusal
from ray_imitation.machine import usable_cores
from ray_imitation.subprocesses import Parent, kill_descendants

_PACKAGE = Path(__file__).resolve().parents[1]
_CARD_SECONDS = 60


def main() -> NoReturn:
    scratch = Path(os.environ["RAY_IMITATION_SCRATCH"])

    def leave() -> NoReturn:
        # On a cluster that is not ours, Ray ends the trials of a driver that has gone.
        kill_descendants(os.getpid())
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(0)

    parent = Parent(on_hang_up=leave)
    try:
        options: Options = parent.inbox.get()
        if refusal := _connect(options, scratch):
            parent.send(refusal)
        elif capacity := _first_capacity(options, parent):
            threading.Thread(target=_watch, args=(options, capacity, parent), daemon=True).start()
            _tune(options, capacity, parent, scratch)
    except BaseException:
        traceback.print_exc()
    finally:
        leave()


def _connect(options: Options, scratch: Path) -> Refusal | None:
    import ray

    if options.address is None:
        cores = usable_cores()
        ray.init(
            address="local",
            num_cpus=cores if cores < (os.cpu_count() or 1) else None,
            include_dashboard=False,
            _temp_dir=str(scratch),
        )
        return None
    # `ray job submit` has an environment of its own, whose modules ours must not replace.
    job = json.loads(os.environ.get("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}")).get("runtime_env", {})
    os.environ["RAY_OVERRIDE_JOB_RUNTIME_ENV"] = "1"
    package = shutil.copytree(
        _PACKAGE, scratch / _PACKAGE.name, ignore=shutil.ignore_patterns("__pycache__", "shipped")
    )
    modules = [*job.get("py_modules", []), str(package)]
    try:
        ray.init(
            options.address, runtime_env={"py_modules": modules, "env_vars": options.thread_limits}
        )
    except Exception as error:
        traceback.print_exc()
        advice = "Run the sweep on one of its nodes, or use `ray job submit`."
        if "version mismatch" in str(error).lower():
            advice = "Install the same versions of Ray and Python here and on every node."
        cause = " ".join(str(error).split())
        return Refusal(f"cannot join the Ray cluster at {options.address}: {cause} {advice}")
    return None


def _nodes() -> list[Node]:
    import ray

    return [node for node in ray.nodes() if node["Alive"]]


def _cards(options: Options, nodes: list[Node]) -> list[Card]:
    """Try every local card, or one on each node of a cluster, unless others are using them."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    tasks, is_local = [], options.address is None
    for node in filter(gpus_of, nodes) if options.gpus_per_trial != 0 else ():
        count = gpus_of(node) if is_local else 1
        there = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
        wishes = {"num_cpus": 0, "num_gpus": count, "max_calls": 1, "max_retries": 0}
        remote: Any = ray.remote  # its annotations lack this strategy
        tasks.append(remote(scheduling_strategy=there, **wishes)(try_cards).remote(count))
    patience = _CARD_SECONDS * (5 if is_local else 1)
    answered, silent = ray.wait(tasks, num_returns=len(tasks), timeout=patience)
    for task in silent:
        ray.cancel(task, force=True)
    cards = []
    for task in answered:
        try:
            cards += ray.get(task)
        except ray.exceptions.RayError:
            cards.append(Card(problem="the process that tried it died"))
    return cards


def _first_capacity(options: Options, parent: Parent) -> Capacity | None:
    nodes = _nodes()
    capacity, notices = allotment(options, nodes, _cards(options, nodes))
    for notice in notices:
        parent.send(Notice(notice))
    if capacity.slots or (options.address and (options.wait_for_nodes or can_grow(nodes))):
        parent.send(capacity)
        return capacity
    advice = ", or wait for more nodes with --wait-for-nodes" if options.address else ""
    parent.send(
        Refusal(
            f"a trial asks for {capacity.asked}, which no node has. The nodes are: "
            f"{capacity.detail}. Lower --cpus-per-trial or --gpus-per-trial{advice}."
        )
    )
    return None


def _watch(options: Options, capacity: Capacity, parent: Parent) -> None:
    while True:
        time.sleep(2)
        with suppress(Exception):  # if the head is gone, Ray ends this process
            now = on_nodes(capacity, _nodes())
            if not now.slots and options.address is None:
                parent.send(Refusal("the local Ray was killed.", bad_input=False))
            elif now != capacity:
                parent.send(capacity := now)


def _tune(options: Options, capacity: Capacity, parent: Parent, scratch: Path) -> None:
    from ray import tune

    from ray_imitation.execution.trainable import Trial
    from ray_imitation.execution.tune_adapters import JobSearcher, ReportCallback

    shared = {"threads": options.threads, "has_gpu": capacity.gpus_per_trial > 0}
    resources = {"cpu": capacity.cpus_per_trial, "gpu": capacity.gpus_per_trial}
    tune.Tuner(
        tune.with_resources(Trial, resources),
        tune_config=tune.TuneConfig(
            search_alg=JobSearcher(parent, shared),
            num_samples=-1,
            reuse_actors=True,
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(
            name=scratch.name,
            storage_path=str(scratch / "tune"),
            callbacks=[ReportCallback(parent)],
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            verbose=0,
        ),
    ).fit()


if __name__ == "__main__":
    main()
