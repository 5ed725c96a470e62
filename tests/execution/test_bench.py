"""What the benchmark counts and reports. How fast anything is, only the benchmark says."""

import itertools
from types import SimpleNamespace

import pytest
from torch.utils.flop_counter import FlopCounterMode

from ray_imitation.execution import benchmark
from ray_imitation.execution.protocol import Job
from tests.support.trials import trainer_of

pytestmark = pytest.mark.sweep

CASES = dict(benchmark._cases({"extends": "paper"}))
SENDER = dict(benchmark._cases({"extends": "smoke"}))["sender"]


@pytest.mark.parametrize("name", CASES)
def test_the_bare_products_are_nearly_all_that_torch_counts_and_no_more(name):
    # The products leave out the input's projection, which embeddings this narrow make tiny.
    narrow = {"embedding_size": 1}
    agents = {key: getattr(CASES[name], key, None) for key in ("sender", "receiver", "agent")}
    changed = {key: each.model_copy(update=narrow) for key, each in agents.items() if each}
    world = CASES[name].world.model_copy(update={"train_size": 1100})
    spec = CASES[name].model_copy(update=changed | {"world": world})
    training = trainer_of(Job(spec, benchmark._languages(spec), backend="reference"), "meta")
    with FlopCounterMode(display=False) as counter:
        training.train_epoch()
    counted = sum(2 * m * k * n for m, k, n, _ in benchmark._products(spec, "training"))
    assert 0.9 * counter.get_total_flops() < counted <= counter.get_total_flops()


def test_a_case_adds_the_fastest_times_of_each_form_and_compares_them(monkeypatch):
    # Training and evaluation on the reference, tuned, NumPy and PyTorch; then all again.
    clock = iter([9, 4, 2, 1, 1, 1, 0.75, 0.5, 8, 5, 3, 0.5, 1, 0.5, 1, 1])
    monkeypatch.setattr(benchmark, "_seconds", lambda task: next(clock))
    monkeypatch.setattr(benchmark, "can_reduce", lambda spec: False)
    case = benchmark._time_case(SENDER, 2, "cpu", ("training", "evaluation"))
    seconds = [case[f"{form}_seconds"] for form in ("reference", "tuned", "matmul")]
    assert seconds == [12, 2.5, 1.25]
    assert (case["speedup"], case["over_matmul"], case["fastest_blas"]) == (4.8, 2, "torch")
    assert list(case["training_only"].values()) == [8, 2, 0.75]


def test_trials_that_train_together_share_the_time(monkeypatch):
    # Each reading of the clock takes a second, in which each of eight trials does one epoch.
    monkeypatch.setattr(benchmark, "time", SimpleNamespace(perf_counter=itertools.count().__next__))
    monkeypatch.setattr(benchmark, "_LEAST_SECONDS", 0)
    assert benchmark._time_together(SENDER, 1, False) == 1 / 8
