"""What every kind of trial shares: epochs, baselines, curves and resumable state."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ray_imitation.game.agents import Shape
from ray_imitation.game.ending import until_end
from ray_imitation.game.trial_io import TrialInputs, TrialOutputs
from ray_imitation.game.world import Objects, training_objects
from ray_imitation.spec.trials import AgentSpec, Role, TrialSpec, digest_of

EVALUATION_ROWS = 4096

Rows = slice | Tensor  # of the training objects


class DivergedError(ArithmeticError):
    pass


@dataclass(frozen=True)
class Backend:
    name: str
    device: torch.device
    build: Callable[[Role, Shape], nn.Module]
    adam: Callable[[Iterator[nn.Parameter], float], Any]  # takes weights and the learning rate
    reduced: bool = False  # whether its products are in reduced precision


class Passes:
    """Makes a trainer's passes plainly. On a GPU, `kernels.graphs` replays them instead."""

    def __init__(self, generator: torch.Generator, device: torch.device) -> None:
        self.generator, self.device = generator, device
        self.fallback: str | None = None  # why replaying was given up

    def run(self, key: Hashable, work: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
        return work(*inputs)

    def uniforms(self, shape: tuple[int, ...]) -> Tensor:
        return torch.rand(shape, generator=self.generator, device=self.device)


class Trainer(ABC):
    """A kind of trial gives `evaluate`, `finish`, and either `loss` or its own `train_epoch`."""

    continuable: ClassVar[bool] = True  # whether a trial of more epochs begins as this one does

    def __init__(self, inputs: TrialInputs, backend: Backend, stream: str) -> None:
        spec = inputs.spec
        self.spec, self.stream = spec, stream
        self.backend, self.device = backend, backend.device
        self.epoch = 0
        self.curve: list[dict[str, float]] = []
        self.agents = nn.ModuleDict()
        self.optimizers: dict[str, Any] = {}
        self.baselines: dict[str, tuple[Tensor, Tensor]] = {}  # a count and a mean
        self.build_agents()
        # Meta tensors, which tests use to show that a step never reads a value, have no generator.
        self.generator = torch.Generator("cpu" if self.device.type == "meta" else self.device)
        self.generator.manual_seed(_seed(stream, *spec.agents, "samples", spec.seed))
        self.passes = Passes(self.generator, self.device)
        self.objects = self.on_device(training_objects(spec.world))
        self.one_hots = self.one_hot(self.objects)
        self._open_loss: Tensor | None = None  # of an epoch that has begun and not ended

    def build_agents(self) -> None:
        for role in self.spec.agents:
            self.build(role, role)

    def loss(self, rows: Rows) -> Tensor:
        """The loss on these training objects."""
        raise NotImplementedError

    def train_epoch(self) -> Tensor:
        """Train the epoch after `self.epoch`, and return its loss."""
        return self.train(self.loss, list(self.agents), key="epoch")

    def evaluation_is_due(self) -> bool:
        return self.finished or self.epoch % self.spec.evaluate_every == 0

    @abstractmethod
    def evaluate(self) -> dict[str, float]:
        """One point of the curves."""

    @abstractmethod
    def finish(self) -> TrialOutputs: ...

    def try_out(self) -> None:
        """Call each of the trial's plug-ins, for the check before a sweep."""
        self.advance()

    @property
    def finished(self) -> bool:
        return self.epoch >= self.spec.epochs and self._open_loss is None

    def advance(self) -> None:
        """Train one epoch, and evaluate if it is due."""
        self.begin_epoch()
        self.end_epoch()

    def begin_epoch(self) -> None:
        """The training, which a GPU does while others go on. Does nothing if it has begun."""
        if self.epoch == 0 and self.evaluation_is_due():
            self._record({})
        if self._open_loss is None:
            self._open_loss = self.train_epoch()
            self.epoch += 1

    def end_epoch(self) -> None:
        assert self._open_loss is not None
        loss, self._open_loss = float(self._open_loss), None
        weights = torch.stack([weight.detach().sum() for weight in self.agents.parameters()])
        if not math.isfinite(loss + float(weights.sum())):
            raise DivergedError(
                f"training diverged to NaN or infinity in epoch {self.epoch}; "
                "try a smaller learning_rate"
            )
        if self.evaluation_is_due():
            self._record({"loss": loss})

    def build(self, name: str, role: Role, *key: object) -> None:
        """Make an agent and its optimiser, in place of any of that name. `key` varies the seed."""
        # Modules initialise from the global generator, and a plug-in may go on drawing from it.
        seed = _seed(self.stream, role, "weights", self.spec.seed, *key)
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)
        agent = self.backend.build(role, shape_of(self.spec, self.spec.agents[role]))
        self.agents[name] = agent.to(self.device)
        rate = self.spec.training.learning_rate
        self.optimizers[name] = self.backend.adam(agent.parameters(), rate)

    def train(
        self,
        loss: Callable[[Rows], Tensor],
        learners: Sequence[str],
        key: Hashable = None,
        among: Tensor | None = None,
    ) -> Tensor:
        """One pass over the training objects, or the rows `among` them. Returns the mean loss.

        Only `learners` change. Calls with equal keys promise the same work on the same tensors,
        which a GPU may then replay; so `loss` must not read a value from the device.
        """
        return self.passes.run(key, lambda: self._train(loss, learners, among))

    def _train(
        self, loss: Callable[[Rows], Tensor], learners: Sequence[str], among: Tensor | None
    ) -> Tensor:
        self.agents.train()
        weights = [
            w for name in learners for w in self.agents[name].parameters() if w.requires_grad
        ]
        losses = []
        for rows in self._batches(among):
            batch_loss = _checked(loss(rows))
            batch_loss.backward(inputs=weights)
            losses.append(batch_loss.detach())
            for name in learners:
                self.optimizers[name].step()
                self.optimizers[name].zero_grad()
        return torch.stack(losses).mean()

    def uniforms(self, *shape: int) -> Tensor:
        return self.passes.uniforms(shape)

    def running_mean(self, name: str, value: Tensor) -> Tensor:
        """Return the mean of the earlier values under this name (0 at first), then add this one."""
        if name not in self.baselines:
            self.baselines[name] = (value.new_zeros((), dtype=torch.int64), torch.zeros_like(value))
        count, mean = self.baselines[name]
        earlier = mean.clone()
        mean += (value.detach() - mean) / count.add_(1)
        return earlier

    def on_device(self, array: Objects) -> Tensor:
        return torch.tensor(array, dtype=torch.int64, device=self.device)

    def one_hot(self, objects: Tensor) -> Tensor:
        values = torch.arange(self.spec.world.values, device=self.device)
        return (objects[..., None] == values).flatten(1).float()

    def messages_for(self, one_hots: Tensor, name: str = "sender") -> Tensor:
        sender: Any = self.agents[name].eval()
        said = self._apply(name, lambda part: sender.speak(part)[0], one_hots)
        return until_end(said) if self.spec.first_agent.end_symbol else said

    def reconstructions_of(self, messages: Tensor, name: str = "receiver") -> Tensor:
        receiver = self.agents[name].eval()
        return self._apply(name, lambda part: receiver(part).max(-1).indices, messages)

    @torch.no_grad()
    def _apply(self, name: str, agent: Callable[[Tensor], Tensor], rows: Tensor) -> Tensor:
        def work(rows: Tensor) -> Tensor:
            return torch.cat([agent(part) for part in rows.split(EVALUATION_ROWS)])

        return self.passes.run(("evaluate", name), work, rows)

    def weights(self) -> dict[str, Tensor]:
        return {name: _copy(value) for name, value in self.agents.state_dict().items()}

    def changing_tensors(self) -> list[Tensor]:
        """Those that a pass updates in place."""
        states = (each.state_dict()["state"].values() for each in self.optimizers.values())
        moments = [tensor for state in states for each in state for tensor in each.values()]
        baselines = [tensor for pair in self.baselines.values() for tensor in pair]
        return [*self.agents.parameters(), *self.agents.buffers(), *moments, *baselines]

    def state(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """All that is needed to go on exactly: tensors, and facts that fit in JSON."""
        tensors = {f"weights/{name}": value for name, value in self.weights().items()}
        for optimizer, numbers in self._numbered_optimizers():
            for at, moments in optimizer.state_dict()["state"].items():
                tensors |= {f"adam/{numbers[at]}/{k}": _copy(v) for k, v in moments.items()}
        tensors |= {f"baseline/{name}": _copy(mean) for name, (_, mean) in self.baselines.items()}
        tensors["generator/own"] = self.generator.get_state()
        tensors |= {f"generator/{on}": s for on, s in shared_generators(self.device).items()}
        counts = {name: int(count) for name, (count, _) in self.baselines.items()}
        facts = {"epoch": self.epoch, "curve": self.curve, "baseline_counts": counts}
        if self._open_loss is not None:
            tensors["open_loss"] = _copy(self._open_loss)
        return tensors, facts | {"device": self.device.type}

    def restore(self, tensors: dict[str, Tensor], facts: dict[str, Any]) -> None:
        self.agents.load_state_dict(_under("weights", tensors))
        for optimizer, numbers in self._numbered_optimizers():
            saved = (_under(f"adam/{number}", tensors) for number in numbers)
            state = {at: moments for at, moments in enumerate(saved) if moments}
            optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
        self.baselines = {
            name: (self.on_device(facts["baseline_counts"][name]), mean.to(self.device))
            for name, mean in _under("baseline", tensors).items()
        }
        self.epoch, self.curve = facts["epoch"], list(facts["curve"])
        self._open_loss = tensors.get("open_loss")
        set_shared_generators(_under("generator", tensors), self.device)
        if facts["device"] != self.device.type:
            # One device's generator cannot continue another's stream.
            self.generator.manual_seed(_seed(self.generator.initial_seed(), self.epoch))
        else:
            self.generator.set_state(tensors["generator/own"])

    def _numbered_optimizers(self) -> Iterator[tuple[Any, range]]:
        """A checkpoint numbers the weights through all the agents."""
        numbers = range(0)
        for name, agent in self.agents.items():
            numbers = range(numbers.stop, numbers.stop + len(list(agent.parameters())))
            yield self.optimizers[name], numbers

    def _batches(self, among: Tensor | None = None) -> Sequence[Rows]:
        count, size = len(self.objects if among is None else among), self.spec.training.batch_size
        batches: Sequence[Rows] = [slice(start, start + size) for start in range(0, count, size)]
        if self.spec.training.shuffle:
            batches = self.uniforms(count).argsort(stable=True).split(size)
        return batches if among is None else [among[rows] for rows in batches]

    def _record(self, point: dict[str, float]) -> None:
        self.curve.append({"epoch": self.epoch, **point, **self.evaluate()})


def shared_generators(device: torch.device) -> dict[str, Tensor]:
    """The states of PyTorch's global generators, which only plug-ins draw from."""
    on_gpu = {"cuda": torch.cuda.get_rng_state(device)} if device.type == "cuda" else {}
    return {"cpu": torch.get_rng_state()} | on_gpu


def set_shared_generators(states: dict[str, Tensor], device: torch.device) -> None:
    torch.set_rng_state(states["cpu"])
    if device.type == "cuda" and "cuda" in states:
        torch.cuda.set_rng_state(states["cuda"], device)


def shape_of(spec: TrialSpec, agent: AgentSpec) -> Shape:
    sizes = agent.model_dump(exclude={"architecture"})
    return Shape(attributes=spec.world.attributes, values=spec.world.values, **sizes)


def to_array(tensor: Tensor) -> NDArray[np.int16]:
    return tensor.cpu().numpy().astype(np.int16)


def _checked(loss: object) -> Tensor:
    if not isinstance(loss, Tensor) or loss.ndim or not loss.requires_grad:
        found = tuple(loss.shape) if isinstance(loss, Tensor) else type(loss).__name__
        raise TypeError(f"the loss must be a single number with a gradient; it is {found}")
    return loss


def _seed(*key: object) -> int:
    return int(digest_of(key)[:15], 16)


def _copy(tensor: Tensor) -> Tensor:
    return tensor.detach().to("cpu", copy=True).contiguous()


def _under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    start = f"{prefix}/"
    return {k.removeprefix(start): v.clone() for k, v in tensors.items() if k.startswith(start)}
