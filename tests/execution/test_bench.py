"""What the benchmark counts and reports. How fast anything is, only the benchmark says."""

import pytest
from torch.utils.flop_counter import FlopCounterMode

from ray_imitation.execution import benchmark
from ray_imitation.execution.protocol import Job
from tests.support.trials import trainer_of

CASES = dict(benchmark._cases("paper"))


@pytest.mark.parametrize("name", CASES)
def test_the_bare_products_are_nearly_all_that_torch_counts_and_no_more(name):
    spec = CASES[name]
    training = trainer_of(Job(spec, benchmark._languages(spec)), "meta")
    with FlopCounterMode(display=False) as counter:
        training.train_epoch()
    counted = sum(2 * m * k * n for m, k, n, _ in benchmark._products(spec, "training"))
    assert 0.9 * counter.get_total_flops() < counted <= counter.get_total_flops()


def test_a_case_reports_its_times_and_their_ratios():
    case = benchmark._time_case(dict(benchmark._cases("smoke"))["sender"], 1, "cpu")
    assert case["speedup"] == case["reference_seconds"] / case["tuned_seconds"]
    assert case["over_matmul"] == case["tuned_seconds"] / case["matmul_seconds"]
