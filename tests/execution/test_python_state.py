"""A plug-in's state in Python is in no checkpoint, so its trial must start again from epoch 0."""

from dataclasses import replace

import pytest

from ray_imitation.execution.trial_run import TrialRun
from ray_imitation.store.records import STATE, WEIGHTS
from tests.support.trials import expert_job, finish, imitation_job, provenance_of, with_facts

PLUG_IN = """
import abc, dataclasses, enum, functools, itertools, logging, random, re, typing
import numpy as np, torch
from ray_imitation.game.objectives import reinforce

{}

def objective(batch, seen: list[int] = []):
    {}
    return reinforce(batch)
"""
STATEFUL = {
    "variable": ("n = 0", "global n; n += 1"),
    "default argument": ("", "seen.append(1)"),
    "class attribute": ("class A: n = 0", "A.n += 1"),
    "slot": ("class A: __slots__ = ('n',)\na = A(); a.n = 0", "a.n += 1"),
    "closure": ("f = (lambda calls: lambda: calls.append(1))([])", "f()"),
    "generator": ("steps = (n for n in range(9999))", "next(steps)"),
    "iterator": ("steps = iter(range(9999))", "next(steps)"),
    "large array": ("table = np.zeros(5000)", "table[2500] += 1"),
    "network": ("critic = torch.nn.Linear(2, 2)", "critic.weight.data += 1"),
    "cached function": ("box = functools.cache(lambda: [0]); box()", "box()[0] += 1"),
    "own generator": ("rng = np.random.default_rng(0)", "rng.random()"),
    "global generator": ("", "random.random()"),
    "late import": ("", "import helper; helper.n += 1"),
}
STATELESS = """
T, LOG, WORD = typing.TypeVar("T"), logging.getLogger("mine"), re.compile("a")
TABLE, LAYER, Kind = torch.ones(3, dtype=torch.bfloat16), torch.nn.GRU(2, 2), enum.Enum("Kind", "a")

@dataclasses.dataclass
class Settings(abc.ABC):
    rate: float = 1
    doubled = property(lambda self: 2 * self.rate)
    make = classmethod(lambda cls: cls())

SETTINGS = Settings.make()
rate = torch.no_grad()(lambda: SETTINGS.doubled)
"""


@pytest.fixture
def job_with(tmp_path, monkeypatch):
    def job_with(definitions, statement):
        (tmp_path / "helper.py").write_text("n = 0")
        (tmp_path / "mine.py").write_text(PLUG_IN.format(definitions, statement))
        job = imitation_job({"objective": "mine:objective", "epochs": 3}, backend="reference")
        return replace(job, checkpoint_seconds=1e-9)

    monkeypatch.chdir(tmp_path)
    return job_with


@pytest.mark.parametrize("kind", STATEFUL)
def test_no_checkpoint_is_made_that_would_resume_wrongly(job_with, kind):
    report = TrialRun(job_with(*STATEFUL[kind])).advance(0)
    assert report.checkpoint is None
    assert "start again from epoch 0" in report.notice


def test_no_longer_trial_continues_from_a_plug_in_with_state(job_with):
    assert STATE not in finish(job_with(*STATEFUL["variable"]))


def test_a_plug_in_without_state_resumes_but_not_from_an_unchecked_checkpoint(job_with):
    job = job_with(STATELESS, "rate(); torch.rand(1)")
    checkpoint, straight = TrialRun(job).advance(0).checkpoint, finish(job)
    assert STATE in straight
    for state, resumed_at in ((checkpoint, [1]), (with_facts(checkpoint, is_checked=False), [])):
        files = finish(replace(job, checkpoint=state))
        assert provenance_of(files)["resumed_at"] == resumed_at
        assert files[WEIGHTS] == straight[WEIGHTS]


@pytest.mark.parametrize(("statement", "is_saved"), [("pass", True), ("self.calls += 1", False)])
def test_an_agents_weights_are_in_a_checkpoint_but_its_attributes_are_not(
    job_with, tmp_path, statement, is_saved
):
    (tmp_path / "agents.py").write_text(f"""
import torch
class Receiver(torch.nn.Module):
    def __init__(self, role, shape):
        super().__init__()
        self.calls, self.sizes = 0, (shape.attributes, shape.values)
        self.embed, self.gru = torch.nn.Embedding(shape.vocab_size, 4), torch.nn.GRU(4, 4)
        self.head = torch.nn.Linear(4, shape.attributes * shape.values)
    def forward(self, messages):
        {statement}
        return self.head(self.gru(self.embed(messages.T))[1][0]).unflatten(1, self.sizes)
""")
    job = imitation_job({"role": "receiver"}, agents={"use": "agents:Receiver"})
    assert (STATE in finish(job)) == is_saved


@pytest.mark.parametrize(("statement", "is_saved"), [("pass", True), ("self.calls += 1", False)])
def test_a_games_attributes_are_state_too(job_with, tmp_path, statement, is_saved):
    (tmp_path / "games.py").write_text(f"""
from ray_imitation.game.games import Discrimination
class Counting(Discrimination):
    calls = 0
    def loss(self, *arguments):
        {statement}
        return super().loss(*arguments)
""")
    job = expert_job("reference", game="games:Counting", experts={"epochs": 2})
    assert (STATE in finish(job)) == is_saved
