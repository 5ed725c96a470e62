"""In the driver: a sweep from beginning to end. Check, plan, train what is missing, report."""

from __future__ import annotations

import errno
import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ray_imitation.errors import InputError, SweepError
from ray_imitation.execution.options import Options, check_precision
from ray_imitation.execution.protocol import Workers
from ray_imitation.execution.ray_client import Cluster, check_results_outlive_job
from ray_imitation.machine import refuse_windows
from ray_imitation.spec.grid import Sweep, load_sweep
from ray_imitation.spec.reading import SweepSource
from ray_imitation.subprocesses import interruptible
from ray_imitation.terminal import Display, hosting_plug_ins

if TYPE_CHECKING:
    from ray_imitation.analysis.results.frames import Results
    from ray_imitation.planning.listings import Planned
    from ray_imitation.planning.planner import Planner
    from ray_imitation.store.folder import Store


@dataclass(frozen=True)
class SweepSummary:
    """Counts are of distinct trials, experts included."""

    name: str
    trials: int
    trained: int
    reused: int
    failed: int
    missing: int  # never started, since a trial that they need failed
    problems: tuple[str, ...]  # why a study could not be planned, or a measure computed
    report: Path
    epochs_trained: int = 0  # by this run, over all its trials

    @property
    def complete(self) -> bool:
        return not (self.failed or self.missing or self.problems)


def run_sweep(
    sweep: SweepSource = "quick",
    out: str | os.PathLike[str] = "runs",
    *,
    overrides: Sequence[str] = (),
    address: str | None = None,
    cpus_per_trial: float = 1,
    gpus_per_trial: float | None = None,
    trials_per_gpu: int | None = None,
    spare_cores: bool | None = None,
    wait_for_nodes: bool = False,
    backend: str = "auto",
    tracking_uri: str | None = None,
    checkpoint_seconds: float = 60,
    in_process: bool = False,
    experiment: str | None = None,
    quiet: bool = False,
) -> SweepSummary:
    """Train what is missing, then write the report. `sweep` is a name, a path or a mapping.

    The other arguments are the flags of `ray-imitation sweep`; `overrides` is `--set`.
    """
    refuse_windows()
    options = Options.among(locals())
    display = Display(quiet, plain=in_process)
    with hosting_plug_ins(in_process, display.warn):
        loaded = load_sweep(sweep, [overrides] if isinstance(overrides, str) else overrides)
        return execute(loaded, Path(out), options, display, "run_sweep() in Python")[0]


def prepare(
    sweep: Sweep, store: Store, options: Options, display: Display, dry: bool = False
) -> tuple[Planner, Planned]:
    """Everything that can be checked before training. Changes nothing."""
    from ray_imitation.planning.planner import Planner
    from ray_imitation.planning.preflight import preflight

    try:
        planner = Planner(sweep, store, dry)
        planned = planner.resolve(strict=True)
        _check_questions(planner, planned)
        specs = planned.specs | planned.waiting_specs()
        check_precision((spec for spec in specs.values() if not store.get(spec.id)), options)
        for notice in preflight(sweep, planned, store, options.backend, options.in_process):
            display.warn(notice)
    except InputError as error:
        raise InputError(f"{sweep.origin}: {error}") from None
    return planner, planned


def execute(
    sweep: Sweep, out: Path, options: Options, display: Display, command: str
) -> tuple[SweepSummary, Results]:
    from ray_imitation.store.folder import Store

    store = Store(out)
    check_results_outlive_job(store.out)
    with interruptible():
        planner, _ = prepare(sweep, store, options, display)
        try:
            with store.writing(), display:
                return _train_and_report(planner, options, display, command)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise SweepError(
                f"the disk that holds {store.out} is full. Finished trials are safe: free some "
                "space and run the same command again."
            ) from None


def _train_and_report(
    planner: Planner, options: Options, display: Display, command: str
) -> tuple[SweepSummary, Results]:
    from ray_imitation.execution.scheduler import Scheduler
    from ray_imitation.tracking.client import tracking

    store = planner.store
    planner.teachers.save(display.show)
    with tracking(options.tracking_uri, store.out, display, options.experiment) as tracker:
        scheduler = Scheduler(planner, command, options, tracker, display)
        if scheduler.has_work:
            display.say(f"Sweep '{scheduler.plan.name}': training, with results in {store.out}")
            with _workers(scheduler.options, store.out) as workers:
                scheduler.run(workers)

        from ray_imitation.analysis.publishing import publish

        display.show("Writing the report", 1)
        plan = scheduler.plan
        results, report = publish(plan, store)
        tracker.complete(report)
    known, trained, failed = len(plan.trial_ids()), len(scheduler.trained), len(scheduler.failed)
    counts = (known + plan.waiting, trained, known - trained - failed, failed, plan.waiting)
    problems = tuple(plan.problems)
    return SweepSummary(plan.name, *counts, problems, report, scheduler.epochs_trained), results


def _check_questions(planner: Planner, planned: Planned) -> None:
    """Contrasts and plots must name columns that the results will have."""
    file = planner.sweep.file
    if file.contrasts or file.plots:
        from ray_imitation.analysis.questions.columns import check_questions

        plan = planner.plan(replace(planned, rows=[]), "")  # spares measuring every imitator
        check_questions(plan, [*planned.rows, *planned.waiting])


def _workers(options: Options, out: Path) -> AbstractContextManager[Workers]:
    if options.in_process:
        from ray_imitation.execution.worker import in_process

        return in_process(options)
    return Cluster(options, out / "logs" / "ray.log")
