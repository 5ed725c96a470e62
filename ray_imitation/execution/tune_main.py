"""Tune's process: jobs in, reports out. It holds nothing worth keeping."""

import json
import os
import shutil
import threading
import time
import traceback
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, NoReturn

from ray_imitation.execution.capacity import can_grow, capacity_of, gpus_for
from ray_imitation.execution.options import Options
from ray_imitation.execution.protocol import Capacity, Refusal
from ray_imitation.machine import usable_cores
from ray_imitation.subprocesses import Parent, kill_descendants

_PACKAGE = Path(__file__).resolve().parents[1]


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
        # A card is no use to a PyTorch that was built without CUDA.
        no_cuda = options.gpus_per_trial is None and version("torch").endswith("+cpu")
        ray.init(
            address="local",
            num_cpus=cores if cores < (os.cpu_count() or 1) else None,
            num_gpus=0 if no_cuda else None,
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


def _nodes() -> list[dict[str, Any]]:
    import ray

    return [node for node in ray.nodes() if node["Alive"]]


def _first_capacity(options: Options, parent: Parent) -> Capacity | None:
    nodes = _nodes()
    capacity = capacity_of(nodes, options.cpus_per_trial, gpus_for(options, nodes))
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
            now = capacity_of(_nodes(), capacity.cpus_per_trial, capacity.gpus_per_trial)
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
