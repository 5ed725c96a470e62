"""What expert and imitator training share: epochs, baselines, curves and resumable state."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ray_imitation.game.agents import Shape
from ray_imitation.game.trial_io import TrialInputs, TrialOutputs
from ray_imitation.game.world import Objects, training_objects
from ray_imitation.spec.trials import AgentSpec, Component, Role, TrialSpec, digest_of

EVALUATION_ROWS = 4096


class DivergedError(ArithmeticError):
    pass


@dataclass(frozen=True)
class Backend:
    name: str
    device: torch.device
    build: Callable[[Component, Role, Shape], nn.Module]
    adam: Callable[[Iterator[nn.Parameter], float], Any]  # takes weights and the learning rate


class Trainer(ABC):
    def __init__(self, inputs: TrialInputs, backend: Backend, stream: str) -> None:
        spec = inputs.spec
        self.spec = spec
        self.backend, self.device = backend, backend.device
        self.epoch = 0
        self.curve: list[dict[str, float]] = []
        self.agents = nn.ModuleDict()
        for role, agent in spec.agents.items():
            # Modules initialise from the global generator, and a plug-in may go on drawing from it.
            torch.default_generator.manual_seed(seed := _seed(stream, role, "weights", spec.seed))
            if self.device.type == "cuda":
                torch.cuda.manual_seed(seed)
            self.agents[role] = backend.build(agent.architecture, role, shape_of(spec, agent))
        self.agents.to(self.device)
        self.optimizer = backend.adam(self.agents.parameters(), spec.training.learning_rate)
        # Meta tensors, which tests use to show that a step never reads a value, have no generator.
        self.generator = torch.Generator("cpu" if self.device.type == "meta" else self.device)
        self.generator.manual_seed(_seed(stream, *spec.agents, "samples", spec.seed))
        self.baselines: dict[str, tuple[int, Tensor]] = {}
        self.objects = self.on_device(training_objects(spec.world))
        self.one_hots = self.one_hot(self.objects)

    @abstractmethod
    def loss(self, rows: slice | Tensor) -> Tensor:
        """The loss on these training objects."""

    @abstractmethod
    def evaluate(self) -> dict[str, float]:
        """One point of the curves."""

    @abstractmethod
    def finish(self) -> TrialOutputs: ...

    @property
    def finished(self) -> bool:
        return self.epoch >= self.spec.epochs

    def advance(self) -> None:
        """Train one epoch, and evaluate if it is due."""
        if not self.curve:
            self._record({})
        loss = float(self.train_epoch())
        self.epoch += 1
        weights = torch.stack([weight.detach().sum() for weight in self.agents.parameters()])
        if not math.isfinite(loss + float(weights.sum())):
            raise DivergedError(
                f"training diverged to NaN or infinity in epoch {self.epoch}; "
                "try a smaller learning_rate"
            )
        if self.finished or self.epoch % self.spec.evaluate_every == 0:
            self._record({"loss": loss})

    def train_epoch(self) -> Tensor:
        """Return the batches' mean loss. Nothing here waits for the device."""
        self.agents.train()
        losses = []
        for rows in self._batches():
            loss = self.loss(rows)
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
            losses.append(loss.detach())
        return torch.stack(losses).mean()

    def uniforms(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self.generator, device=self.device)

    def running_mean(self, name: str, value: Tensor) -> Tensor:
        """Return the mean of the earlier values under this name (0 at first), then add this one."""
        count, mean = self.baselines.get(name) or (0, torch.zeros_like(value))
        self.baselines[name] = (count + 1, mean + (value - mean) / (count + 1))
        return mean

    def on_device(self, array: Objects) -> Tensor:
        return torch.tensor(array, dtype=torch.int64, device=self.device)

    def one_hot(self, objects: Tensor) -> Tensor:
        values = torch.arange(self.spec.world.values, device=self.device)
        return (objects[..., None] == values).flatten(1).float()

    def messages_for(self, one_hots: Tensor) -> Tensor:
        sender: Any = self.agents["sender"].eval()
        with torch.no_grad():
            return torch.cat([sender.speak(part)[0] for part in one_hots.split(EVALUATION_ROWS)])

    def reconstructions_of(self, messages: Tensor) -> Tensor:
        receiver = self.agents["receiver"].eval()
        with torch.no_grad():
            parts = messages.split(EVALUATION_ROWS)
            return torch.cat([receiver(part).max(-1).indices for part in parts])

    def weights(self) -> dict[str, Tensor]:
        return {name: _copy(value) for name, value in self.agents.state_dict().items()}

    def state(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """All that is needed to go on exactly: tensors, and facts that fit in JSON."""
        tensors = {f"weights/{name}": value for name, value in self.weights().items()}
        for index, moments in self.optimizer.state_dict()["state"].items():
            tensors |= {f"adam/{index}/{name}": _copy(value) for name, value in moments.items()}
        tensors |= {f"baseline/{name}": _copy(mean) for name, (_, mean) in self.baselines.items()}
        tensors["generator/own"] = self.generator.get_state()
        tensors["generator/cpu"] = torch.get_rng_state()
        if self.device.type == "cuda":
            tensors["generator/cuda"] = torch.cuda.get_rng_state(self.device)
        counts = {name: count for name, (count, _) in self.baselines.items()}
        facts = {"epoch": self.epoch, "curve": self.curve, "baseline_counts": counts}
        return tensors, facts | {"device": self.device.type}

    def restore(self, tensors: dict[str, Tensor], facts: dict[str, Any]) -> None:
        self.agents.load_state_dict(_under("weights", tensors))
        adam = self.optimizer.state_dict()
        for key, value in _under("adam", tensors).items():
            index, name = key.split("/")
            adam["state"].setdefault(int(index), {})[name] = value.clone()
        self.optimizer.load_state_dict(adam)
        self.baselines = {
            name: (facts["baseline_counts"][name], mean.to(self.device))
            for name, mean in _under("baseline", tensors).items()
        }
        self.epoch, self.curve = facts["epoch"], facts["curve"]
        torch.set_rng_state(tensors["generator/cpu"])
        if facts["device"] != self.device.type:
            # One device's generator cannot continue another's stream.
            self.generator.manual_seed(_seed(self.generator.initial_seed(), self.epoch))
            return
        self.generator.set_state(tensors["generator/own"])
        if self.device.type == "cuda":
            torch.cuda.set_rng_state(tensors["generator/cuda"], self.device)

    def _batches(self) -> Iterator[slice | Tensor]:
        count, size = len(self.objects), self.spec.training.batch_size
        if self.spec.training.shuffle:
            yield from self.uniforms(count).argsort(stable=True).split(size)
        else:
            yield from (slice(start, start + size) for start in range(0, count, size))

    def _record(self, point: dict[str, float]) -> None:
        self.curve.append({"epoch": self.epoch, **point, **self.evaluate()})


def shape_of(spec: TrialSpec, agent: AgentSpec) -> Shape:
    sizes = agent.model_dump(exclude={"architecture"})
    return Shape(attributes=spec.world.attributes, values=spec.world.values, **sizes)


def to_array(tensor: Tensor) -> NDArray[np.int16]:
    return tensor.cpu().numpy().astype(np.int16)


def _seed(*key: object) -> int:
    return int(digest_of(key)[:15], 16)


def _copy(tensor: Tensor) -> Tensor:
    return tensor.detach().to("cpu", copy=True).contiguous()


def _under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    start = f"{prefix}/"
    return {key[len(start) :]: value for key, value in tensors.items() if key.startswith(start)}
