"""The scheduler with a real planner, store and training, and workers whose mishaps are scripted."""

from collections import Counter, deque

import pytest

from ray_imitation.errors import InputError, SweepError
from ray_imitation.execution.forecast import Forecast
from ray_imitation.execution.options import Options
from ray_imitation.execution.protocol import (
    Capacity,
    Failed,
    Finished,
    Lost,
    Progress,
    Refusal,
    Started,
)
from ray_imitation.execution.scheduler import Scheduler
from ray_imitation.execution.trial_run import TrialRun
from ray_imitation.planning.planner import Planner
from ray_imitation.store.folder import Store
from ray_imitation.terminal import Display
from ray_imitation.tracking.client import tracking
from tests.support.trials import smoke_with

pytestmark = pytest.mark.sweep

STUDY = {"role": "sender", "objective": "supervised", "epochs": 2}
TINY = {"experts": {"count": 2, "epochs": 6}, "studies": {"selection": STUDY, "ease": None}}


class Scripted:
    """Trains an epoch for each event. `mishap(job, attempt, epoch)` may give another instead."""

    def __init__(self, mishap):
        self.mishap, self.attempts = mishap, Counter()
        self.events = deque([iter([Capacity(cpu_workers=1)])])

    def send(self, unit):
        (job,) = unit.jobs
        self.attempts[job.spec.label] += 1
        self.events.append(self._run(job, self.attempts[job.spec.label]))

    def receive(self, seconds):
        return next(self.events[0], None) or (self.events.popleft() and None)

    def _run(self, job, attempt):
        run, event = TrialRun(job), None
        yield Started(job.spec.id)
        while event is None or isinstance(event, Progress):
            yield (event := self.mishap(job.spec, attempt, run.trainer.epoch) or run.advance(0))


def schedule(out, mishap=lambda *_: None, checkpoint_seconds=1e-9, **sections):
    store, display, workers = Store(out), Display(), Scripted(mishap)
    options = Options(checkpoint_seconds=checkpoint_seconds, backend="reference")
    with store.writing(), tracking("none", out, display) as tracker:
        planner = Planner(smoke_with(**TINY | sections), store)
        scheduler = Scheduler(planner, "", options, tracker, display)
        scheduler.run(workers)
    return scheduler, workers.attempts


def is_victim(spec):
    return spec.label == "expert-seed0"


def test_a_trial_that_saves_between_its_losses_is_never_given_up(tmp_path):
    def mishap(spec, attempt, epoch):
        return is_victim(spec) and epoch == attempt < 6 and Lost(spec.id, "killed")

    scheduler, attempts = schedule(tmp_path, mishap)
    assert (len(scheduler.trained), scheduler.failed, attempts["expert-seed0"]) == (3, {}, 6)
    assert scheduler.epochs_trained == 6 + 6 + 2
    resumed = [scheduler.store.get(trial).provenance.resumed_at for trial in scheduler.trained]
    assert sorted(resumed) == [[], [], [1, 2, 3, 4, 5]]


def test_a_trial_that_is_lost_four_times_with_no_checkpoint_fails(tmp_path):
    def mishap(spec, attempt, epoch):
        return is_victim(spec) and epoch == 2 and Lost(spec.id, "out of memory")

    scheduler, attempts = schedule(tmp_path, mishap, checkpoint_seconds=1e9)
    assert attempts == {"expert-seed0": 4, "expert-seed1": 1}
    assert list(scheduler.failed.values()) == [
        "its process died 4 times in a row. Ray said: out of memory"
    ]
    assert scheduler.epochs_trained == 4 * 2 + 6


@pytest.mark.parametrize(("errors", "attempts", "failed"), [(2, 3, 0), (9, 3, 1)])
def test_an_error_that_may_be_the_workers_is_tried_three_times(tmp_path, errors, attempts, failed):
    def mishap(spec, attempt, epoch):
        return is_victim(spec) and attempt <= errors and Failed(spec.id, "OSError", "", True)

    scheduler, made = schedule(tmp_path, mishap)
    assert (made["expert-seed0"], len(scheduler.failed)) == (attempts, failed)


def test_a_failure_holds_up_only_what_needs_it_and_only_until_the_next_run(tmp_path):
    first, attempts = schedule(tmp_path, lambda spec, *_: is_victim(spec) and Failed(spec.id, "no"))
    (failed,) = first.failed
    assert attempts == {"expert-seed0": 1, "expert-seed1": 1}
    assert (first.plan.waiting, first.store.read(f"failures/{failed}")["cause"]) == (1, "no")
    second, attempts = schedule(tmp_path)
    assert attempts == {"expert-seed0": 1, "sender-supervised-k2-seed0": 1}
    assert second.store.names("failures") == []


@pytest.mark.parametrize("late", [Finished("gone", {}), Failed("gone", ""), Lost("gone", "")])
def test_news_of_a_trial_that_was_not_sent_changes_nothing(tmp_path, late):
    scheduler, _ = schedule(tmp_path, studies={"selection": None, "ease": None})
    scheduler._handle(late)
    assert (len(scheduler.trained), scheduler.failed, scheduler.has_work) == (2, {}, False)


@pytest.mark.parametrize(("bad_input", "error"), [(True, InputError), (False, SweepError)])
def test_a_refusal_ends_the_sweep_and_keeps_the_checkpoints(tmp_path, bad_input, error):
    with pytest.raises(error, match="no more"):
        schedule(tmp_path, lambda spec, _, epoch: epoch == 4 and Refusal("no more", bad_input))
    assert schedule(tmp_path)[0].epochs_trained == 2 + 6 + 2


def test_the_forecast_follows_the_measured_speed_of_cores_and_gpus():
    forecast = Forecast()
    forecast.unplanned = 70
    for trial, cost in {"a": 30, "b": 100, "failed": 50}.items():
        forecast.set_left(trial, cost)
    forecast.close("failed")
    forecast.add_work(11, seconds=None, on_gpu=False)  # with the worker's start-up
    forecast.add_work(19, seconds=39, on_gpu=False)
    forecast.add_work(20, seconds=9, on_gpu=True)
    # With the first guesses, a core gets through 20 in 40 s, and a GPU 50 in 10 s. 200 are left.
    assert forecast.left(Capacity(cpu_workers=1)) == pytest.approx((400, 50 / 250))
    assert forecast.left(Capacity(cpu_workers=100))[0] == pytest.approx(200)
    assert forecast.left(Capacity(cpu_workers=6, gpu_workers=1))[0] == pytest.approx(25)
