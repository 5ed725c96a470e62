"""`load_agents`: trained Senders and Receivers, to be used from Python."""

import os
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn
from torch.nn import functional

from ray_imitation.errors import InputError, suggestion
from ray_imitation.game.ending import until_end
from ray_imitation.game.stored_agents import stored_agent
from ray_imitation.game.training import EVALUATION_ROWS
from ray_imitation.spec.grid import load_sweep
from ray_imitation.spec.plugin_code import PluginCode
from ray_imitation.spec.reading import SweepSource
from ray_imitation.spec.trials import Component, ImportSpec, PopulationSpec, Role, TrialSpec
from ray_imitation.store.folder import Store
from ray_imitation.store.plan import Plan, teacher_record
from ray_imitation.store.plans import load_plan
from ray_imitation.store.records import WEIGHTS, Record

Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Agents:
    """An imitator has only its own role; the other is None."""

    sender: nn.Module | None
    receiver: nn.Module | None
    spec: TrialSpec

    @torch.no_grad()
    def speak(self, objects: ArrayLike) -> Integers:
        """The Sender's most likely message for each row of attribute values."""
        sender, world = _present(self.sender, "sender"), self.spec.world
        rows = _checked(objects, "objects", world.sizes or (world.values,) * world.attributes)
        parts = (functional.one_hot(part, world.values) for part in rows.split(EVALUATION_ROWS))
        said = torch.cat([sender.speak(part.flatten(1).float())[0] for part in parts])  # type: ignore[operator]
        return self._ended(said).numpy()

    @torch.no_grad()
    def listen(self, messages: ArrayLike) -> Integers:
        """The Receiver's best guess at each message's object."""
        receiver, agent = _present(self.receiver, "receiver"), self.spec.first_agent
        rows = self._ended(
            _checked(messages, "messages", (agent.vocab_size,) * agent.message_length)
        )
        return torch.cat(
            [receiver(part).argmax(-1) for part in rows.split(EVALUATION_ROWS)]
        ).numpy()

    def _ended(self, messages: Tensor) -> Tensor:
        return until_end(messages) if self.spec.first_agent.end_symbol else messages


def load_agents(
    sweep: SweepSource,
    name: str,
    out: str | os.PathLike[str] = "runs",
    *,
    member: int | None = None,
) -> Agents:
    """The agents of an expert, by its name, or of any trial, by its id.

    In a population, `member` says which pair, from 0.
    """
    store = Store(os.fspath(out))
    record = _trained_record(load_plan(sweep, store), store, name)
    spec, suffix = record.trial_spec, ""
    if isinstance(spec, PopulationSpec):
        size = spec.schedule.size
        suffix = str(0 if member is None and size == 1 else member)
        if suffix not in map(str, range(size)):
            raise InputError(f"'{name}' is a population: give member=0 to member={size - 1}")
    elif member is not None:
        raise InputError(f"'{name}' is no population, and so has no members")
    if not (path := record.folder / WEIGHTS).exists():
        raise InputError(
            f"the weights of '{name}' were deleted: there is no {path}. To have them again, "
            "delete that trial's folder and run the sweep."
        )
    weights, code = path.read_bytes(), _code_of(spec.first_agent.architecture, sweep)
    modules = {
        role: stored_agent(weights, role + suffix, role, agent, spec, code)
        for role, agent in spec.agents.items()
    }
    return Agents(modules.get("sender"), modules.get("receiver"), spec)


def _trained_record(plan: Plan, store: Store, name: str) -> Record:
    experts = {each.name: each for each in plan.experts}
    if name in experts:
        record = teacher_record(store, experts[name].trial, experts[name].language)
    elif name in plan.record_ids():
        record = store.get(name)
    else:
        raise InputError(
            f"'{plan.name}' has no expert, nor a trial with the id, '{name}'. "
            + suggestion(name, [*experts, *plan.trial_ids()])
        )
    if record is None:
        raise InputError(f"'{name}' is not finished in {store.out}; run the sweep first")
    if isinstance(record.spec, ImportSpec):
        trained = record.spec.measured
        advice = (
            f" Its weights are with trial {trained}, where that was trained." if trained else ""
        )
        raise InputError(f"'{name}' came into this sweep as a language, with no weights.{advice}")
    return record


def _code_of(architecture: Component, sweep: SweepSource) -> PluginCode:
    """A plug-in agent is built by the very code that trained it."""
    if architecture.source is None:
        return PluginCode()
    try:
        code = load_sweep(sweep).code
        source = code.read(architecture.use.partition(":")[0])
    except InputError as error:
        raise InputError(
            f"these agents are the plug-in '{architecture.use}', so give the sweep's file. {error}"
        ) from None
    if source != architecture.source:
        raise InputError(
            f"the module of '{architecture.use}' has changed since these agents were trained"
        )
    return code


def _present(agent: nn.Module | None, role: Role) -> nn.Module:
    if agent is None:
        raise InputError(f"this trial trained no {role.capitalize()}")
    return agent


def _checked(given: ArrayLike, name: str, sizes: tuple[int, ...]) -> Tensor:
    wanted = f"{name} must be rows of {len(sizes)} whole numbers"
    try:
        rows = np.asarray(given)
    except ValueError:
        raise InputError(f"{wanted}, all of one length") from None
    if rows.ndim != 2 or rows.shape[1] != len(sizes) or rows.dtype.kind not in "iu":
        raise InputError(f"{wanted}; they have shape {rows.shape} and type {rows.dtype}")
    for row, at in np.argwhere((rows < 0) | (rows >= sizes))[:1]:
        raise InputError(
            f"{name}[{row}][{at}] is {rows[row, at]}; the range is 0 to {sizes[at] - 1}"
        )
    return torch.from_numpy(rows.astype(np.int64))
