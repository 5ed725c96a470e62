"""Several trials in one worker, and how many of them a card is given."""

import math
import shutil
from dataclasses import replace

import pytest

from ray_imitation.execution.backlog import Backlog
from ray_imitation.execution.capacity import allotment
from ray_imitation.execution.cards import Card
from ray_imitation.execution.options import Options
from ray_imitation.execution.protocol import Capacity, Failed, Finished, Progress
from ray_imitation.execution.worker import Worker
from ray_imitation.planning.cost import card_bytes
from tests.support import troubles
from tests.support.trials import expert_job, finish, imitation_job, smoke_with


@pytest.fixture(autouse=True)
def plug_ins(tmp_path, monkeypatch):
    shutil.copy(troubles.__file__, tmp_path)
    monkeypatch.chdir(tmp_path)


def finish_together(jobs, has_gpu=False, worker=None):
    worker, last = worker or Worker(has_gpu), {}
    worker.take(tuple(jobs))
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
    worker = Worker(has_gpu=False)
    reports = finish_together([diverging, *jobs], worker=worker)
    assert [weights(reports[job.spec.id].files) == weights(finish(job)) for job in jobs] == [
        True
    ] * 4
    failure = reports[diverging.spec.id]
    assert "diverged" in failure.cause
    assert (failure.may_pass_elsewhere, worker.is_spoiled) == (False, False)


@pytest.mark.parametrize(
    ("error", "neighbour_ends_with"), [("ValueError", Finished), ("RuntimeError", Progress)]
)
def test_a_machines_error_stops_the_worker_at_once_and_another_later(error, neighbour_ends_with):
    culprit = imitation_job({"objective": {"use": "troubles:failing_later", "error": error}})
    neighbour = replace(imitation_job({}), checkpoint_seconds=1e-9)
    worker = Worker(has_gpu=False)
    reports = finish_together([neighbour, culprit], worker=worker)
    assert (type(reports[culprit.spec.id]), worker.is_spoiled) == (Failed, True)
    last = reports[neighbour.spec.id]
    assert type(last) is neighbour_ends_with
    is_over = isinstance(last, Finished)
    files = last.files if is_over else finish(replace(neighbour, checkpoint=last.checkpoint))
    assert weights(files) == weights(finish(neighbour))


@pytest.mark.parametrize(("error", "is_retried"), [("ValueError", False), ("OSError", True)])
def test_in_a_fresh_worker_only_a_machines_error_is_worth_retrying(error, is_retried):
    job = imitation_job({"objective": {"use": "troubles:failing_later", "error": error}})
    assert finish_together([job])[job.spec.id].may_pass_elsewhere == is_retried


def backlog_of(count):
    backlog = Backlog()
    for spec in smoke_with(experts={"count": count}).expert_sets[0].expert_specs():
        backlog.add(spec, cost=1, is_awaited=False)
    return backlog


def units(backlog, capacity):
    return list(iter(lambda: backlog.take(capacity), []))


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
    assert list(map(len, units(backlog, Capacity(cards, 1, 1, "", 8, memory)))) == sizes


def test_after_a_mishap_each_trial_goes_alone():
    backlog, card = backlog_of(3), Capacity(1, 1, 1, "", together=8)
    (unit,) = units(backlog, card)
    for trial in unit:
        backlog.put_back(trial)
    assert units(backlog, card) == [[trial] for trial in unit[:2]]


GOOD, OLD = Card(memory=1000), Card(problem="no kernel image")


@pytest.mark.parametrize(
    ("flags", "cards", "expected", "notice"),
    [
        ({}, [GOOD, GOOD], (2, 1, 8, 700), "14 cores stay idle"),
        ({}, [OLD, OLD], (16, 0, 1, math.inf), "No GPU can be used (no kernel image)"),
        ({}, [GOOD, OLD], (2, 1, 8, 700), "Some GPUs cannot be used"),
        ({}, [], (2, 1, 1, math.inf), "idle"),  # others are using them
        ({"trials_per_gpu": 20}, [GOOD], (2, 1, 20, math.inf), "idle"),
        ({"gpus_per_trial": 0.5}, [GOOD], (4, 0.5, 4, 350), ""),
        ({"gpus_per_trial": 0}, [], (16, 0, 1, math.inf), ""),
    ],
)
def test_what_a_node_with_two_cards_is_given(flags, cards, expected, notice):
    given, notices = allotment(Options(**flags), [{"Resources": {"CPU": 16, "GPU": 2}}], cards)
    assert (given.slots, given.gpus_per_trial, given.together, given.memory) == expected
    assert notice in notices[0] if notice else notices == []
