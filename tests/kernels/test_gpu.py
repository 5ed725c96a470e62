"""What only a real card can show. Tests that run on either device are with their subjects."""

import json

import pytest
import safetensors.torch
import torch

from ray_imitation.game.agents import embed
from ray_imitation.spec.grid import load_sweep
from tests.execution.test_worker import finish_together
from tests.kernels.test_trials import STUDIES, job_for
from tests.support.observations import records
from tests.support.trials import finish, needs_gpu, trainer_of

pytestmark = needs_gpu


def paper_size(**training):
    """CUDA picks other kernels for large batches, and not all of them sum in a fixed order."""
    settings = load_sweep("paper").settings
    sections = {name: settings[name] for name in ("world", "agents")}
    return sections | {"training": settings["training"] | training}


@pytest.mark.parametrize("batch_size", [1024, 5315])
@pytest.mark.parametrize("backend", ["tuned", "reference"])
@pytest.mark.parametrize("study", STUDIES)
def test_a_second_run_trains_the_same_weights(study, backend, batch_size):
    job = job_for(study, backend, **paper_size(batch_size=batch_size))

    def weights():
        training = trainer_of(job, "cuda")
        for _ in range(5):
            training.train_epoch()
        return safetensors.torch.save(training.weights())

    is_same = weights() == weights()  # pytest would take minutes to show the difference
    assert is_same


def test_a_large_lookup_and_its_gradient_equal_the_cpus():
    generator = torch.Generator().manual_seed(0)
    symbols = torch.randint(11, (5000,), generator=generator)
    table = torch.randn(11, 7, generator=generator, dtype=torch.float64, requires_grad=True)
    expected, rows = table[symbols], embed(symbols.cuda(), table.cuda()).cpu()
    torch.testing.assert_close(rows, expected)
    gradients = [torch.autograd.grad(each.sin().sum(), table) for each in (rows, expected)]
    torch.testing.assert_close(*gradients)


@pytest.mark.filterwarnings("ignore:Synchronization debug mode is a prototype")
@pytest.mark.parametrize("backend", ["tuned", "reference"])
@pytest.mark.parametrize("study", STUDIES)
def test_an_epoch_never_waits_for_the_card(study, backend):
    training = trainer_of(job_for(study, backend, **paper_size(shuffle=True)), "cuda")
    for _ in range(3):
        training.train_epoch()  # setting up and recording may wait
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = training.train_epoch()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()


def test_a_sweeps_trials_share_the_card(launcher):
    done = launcher.run("sweep", "smoke", "--tracking-uri", "none")
    assert "8 on each worker" in done.stderr
    used = {(r["provenance"]["device"], r["provenance"]["fallback"]) for r in records(launcher.out)}
    assert used == {(torch.cuda.get_device_name(), None)}


def test_trials_of_the_papers_size_end_the_same_together_as_alone():
    jobs = [job_for(study, "auto", experts={"epochs": 6}, **paper_size()) for study in STUDIES]
    together = finish_together(jobs, has_gpu=True)
    for job in jobs:
        files = together[job.spec.id].files
        assert json.loads(files["record.json"])["provenance"]["fallback"] is None
        is_same = files["weights.safetensors"] == finish(job, True)["weights.safetensors"]
        assert is_same
