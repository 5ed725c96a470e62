"""Several trials in one worker, and how many of them a card is given."""

import math
import shutil
from dataclasses import replace

import pytest

from ray_imitation.execution.backlog import Backlog
from ray_imitation.execution.capacity import Card, capacity_of, card_notice
from ray_imitation.execution.options import Options
from ray_imitation.execution.protocol import Capacity, Failed, Finished, Progress, Unit
from ray_imitation.execution.worker import Worker
from ray_imitation.planning.cost import card_bytes
from ray_imitation.store.records import split_state
from tests.support import troubles
from tests.support.trials import (
    expert_job,
    finish,
    imitation_job,
    provenance_of,
    smoke_with,
    with_facts,
)


@pytest.fixture(autouse=True)
def plug_ins(tmp_path, monkeypatch):
    shutil.copy(troubles.__file__, tmp_path)
    monkeypatch.chdir(tmp_path)


def finish_together(jobs, has_gpu=False, worker=None):
    worker, last = worker or Worker(), {}
    worker.take(Unit(tuple(jobs), has_gpu))
    while worker.is_busy:
        last |= {report.trial: report for report in worker.step(0)}
    return last


def with_objective(name, seed=0):
    return imitation_job({"objective": f"troubles:{name}", "seeds": [seed], "epochs": 8})


def weights(files):
    return files["weights.safetensors"]


@pytest.mark.sweep
def test_neighbours_share_neither_generators_nor_python_state_nor_failures():
    jobs = [with_objective(name, seed) for name in ("dropping", "annealed") for seed in (0, 1)]
    diverging = expert_job(training={"learning_rate": 1e30})
    worker = Worker()
    reports = finish_together([diverging, *jobs], worker=worker)
    assert [weights(reports[job.spec.id].files) == weights(finish(job)) for job in jobs] == [
        True
    ] * 4
    failure = reports[diverging.spec.id]
    assert "diverged" in failure.cause
    assert (failure.worth_retrying, worker.needs_restart) == (False, False)


@pytest.mark.parametrize(
    ("error", "neighbour_ends_with"), [("ValueError", Finished), ("RuntimeError", Progress)]
)
def test_a_machines_error_stops_the_worker_at_once_and_another_later(error, neighbour_ends_with):
    culprit = imitation_job({"objective": {"use": "troubles:failing_later", "error": error}})
    neighbour = replace(imitation_job({}), checkpoint_seconds=1e-9)
    worker = Worker()
    reports = finish_together([neighbour, culprit], worker=worker)
    assert (type(reports[culprit.spec.id]), worker.needs_restart) == (Failed, True)
    last = reports[neighbour.spec.id]
    assert type(last) is neighbour_ends_with
    is_over = isinstance(last, Finished)
    files = last.files if is_over else finish(replace(neighbour, checkpoint=last.checkpoint))
    assert weights(files) == weights(finish(neighbour))


@pytest.mark.parametrize(("error", "is_retried"), [("ValueError", False), ("OSError", True)])
def test_in_a_fresh_worker_only_a_machines_error_is_worth_retrying(error, is_retried):
    job = imitation_job({"objective": {"use": "troubles:failing_later", "error": error}})
    assert finish_together([job])[job.spec.id].worth_retrying == is_retried


def backlog_of(count):
    backlog = Backlog()
    for spec in smoke_with(experts={"count": count}).expert_sets[0].expert_specs():
        backlog.add(spec, cost=1, is_awaited=False)
    return backlog


def units(backlog, capacity, gpu_speedup=1):
    return list(iter(lambda: backlog.take(capacity, gpu_speedup), []))


@pytest.mark.parametrize(
    ("trials", "cards", "fit", "sizes"),
    [
        (40, 1, math.inf, [8, 8, 8]),
        (7, 2, math.inf, [4, 3]),
        (8, 1, 3.5, [3, 3]),
        (2, 1, 0.5, [1, 1]),
    ],
)
def test_units_fill_every_card_as_far_as_its_memory_goes(trials, cards, fit, sizes):
    backlog = backlog_of(trials)
    memory = fit * card_bytes(next(iter(backlog.specs.values())))
    assert list(map(len, units(backlog, Capacity(1, 1, 0, cards, 8, memory)))) == sizes


def test_after_a_failure_each_trial_goes_alone():
    backlog, card = backlog_of(3), Capacity(1, 1, gpu_workers=1, together=8)
    (unit,) = units(backlog, card)
    for trial in unit:
        backlog.put_back(trial)
    assert units(backlog, card) == [[trial] for trial in unit[:2]]


@pytest.mark.parametrize(
    ("gpu_speedup", "on_gpu", "on_cores"),
    [
        (2, 24, 6),  # four cores and their queue of two
        (30, 24, 3),  # a core starts a trial only while the GPU has 30 others to do
        (100, 24, 0),
    ],
)
def test_spare_cores_take_only_trials_that_will_not_delay_the_sweep(gpu_speedup, on_gpu, on_cores):
    backlog = backlog_of(40)
    units(backlog, Capacity(1, 1, cpu_workers=4, gpu_workers=1, together=8), gpu_speedup)
    sent = [to_gpu for to_gpu, _ in backlog.sent.values()]
    assert (sent.count(True), sent.count(False)) == (on_gpu, on_cores)


GOOD, OLD = Card(memory=1000), Card(problem="no kernel image")


@pytest.mark.parametrize(
    ("flags", "cards", "expected", "notice"),
    [
        ({}, [GOOD, GOOD], (14, 2, 8, 700), None),
        ({"spare_cores": False}, [GOOD, GOOD], (0, 2, 8, 700), None),
        ({}, [OLD, OLD], (16, 0, 1, math.inf), "No GPU can be used (no kernel image)"),
        ({}, [GOOD, OLD], (14, 2, 8, 700), "Some GPUs cannot be used"),
        ({}, [], (14, 2, 1, math.inf), None),  # others are using them
        ({"trials_per_gpu": 20}, [GOOD], (14, 2, 20, math.inf), None),
        ({"gpus_per_trial": 0.5}, [GOOD], (0, 4, 4, 350), None),
        ({"gpus_per_trial": 0.5, "spare_cores": True}, [GOOD], (12, 4, 4, 350), None),
        ({"gpus_per_trial": 0}, [], (16, 0, 1, math.inf), None),
    ],
)
def test_what_a_node_with_two_gpus_is_given(flags, cards, expected, notice):
    given = capacity_of(options := Options(**flags), [{"CPU": 16, "GPU": 2}], cards)
    assert (given.cpu_workers, given.gpu_workers, given.together, given.memory) == expected
    said = card_notice(options, cards)
    assert said.startswith(notice) if notice else said is None


def test_a_workers_start_up_is_not_timed_and_processor_time_adds_up_over_resumes():
    job, worker = replace(expert_job(), checkpoint_seconds=1e-9), Worker()
    worker.take(Unit((job,)))
    (first,), (second,) = worker.step(0), worker.step(0)
    assert first.seconds is None
    assert second.seconds > 0
    facts, _ = split_state(second.checkpoint)
    assert facts["cpu_seconds"] > 0
    earlier = with_facts(second.checkpoint, cpu_seconds=1000)
    assert provenance_of(finish(replace(job, checkpoint=earlier)))["cpu_seconds"] > 1000


def test_a_trial_is_never_trained_in_full_precision_under_the_id_of_reduced():
    job, worker = expert_job("reference", training={"precision": "reduced"}), Worker()
    failure = finish_together([job], worker=worker)[job.spec.id]
    assert "`precision: reduced` needs" in failure.cause
    assert (failure.worth_retrying, worker.needs_restart) == (False, False)
