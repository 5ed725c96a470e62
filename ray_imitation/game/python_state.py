"""What plug-ins keep in Python, such as a count of batches. No checkpoint or GPU graph holds it."""

import random
import sys
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from types import ModuleType

import numpy as np
from torch import Generator, Tensor, nn

from ray_imitation.spec.plugin_code import PluginCode

_DEPTH = 6
_TORCHS_OWN = set(vars(nn.Module()))  # weights and buffers, which checkpoints do hold


class PythonState:
    """Made just after a trial's plug-ins are imported, before another trial imports its own."""

    def __init__(self, code: PluginCode, agents: nn.Module) -> None:
        self._names, self._agents = {*code.sources, *code.digests}, agents
        self._modules = [sys.modules[name] for name in self._names if name in sys.modules]

    def now(self) -> object:
        """A value that differs once a plug-in has changed a variable or an attribute."""
        owners = (*self._modules, *self._agents.modules()) if self._modules else ()
        return [self._attributes(owner, _DEPTH) for owner in owners]

    def _attributes(self, owner: object, depth: int) -> object:
        ignored = _TORCHS_OWN if isinstance(owner, nn.Module) else ()
        return {
            name: self._value(value, depth - 1)
            for name, value in getattr(owner, "__dict__", {}).items()
            if name not in ignored and not name.startswith("__")
        }

    def _value(self, value: object, depth: int) -> object:
        if depth <= 0 or isinstance(value, ModuleType):
            return None
        if isinstance(value, Tensor):
            return id(value), value._version
        if isinstance(value, Mapping):
            value = list(value.items())
        if isinstance(value, list | tuple | set | deque):
            return [self._value(item, depth - 1) for item in value]
        if getattr(value, "__module__", None) not in self._names:
            return repr(_position_of(value))
        held = [getattr(value, name, None) for name in ("__defaults__", "__kwdefaults__")]
        for cell in getattr(value, "__closure__", None) or ():
            with suppress(ValueError):  # not yet filled
                held.append(cell.cell_contents)
        return self._attributes(value, depth), self._value(held, depth - 1)


def _position_of(value: object) -> object:
    """A random generator's state, which its `repr` hides. Any other value stands for itself."""
    match value:
        case random.Random():
            return value.getstate()
        case np.random.Generator():
            return value.bit_generator.state
        case np.random.RandomState():
            return value.get_state()
        case Generator():
            return value.get_state().tolist()
    return value
