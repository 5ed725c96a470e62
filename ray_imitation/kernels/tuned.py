"""GRU agents that run the tuned CPU unroll."""

import math

import numpy as np
import torch
from torch import Tensor

from ray_imitation.game.agents import Receiver, Sender, Shape
from ray_imitation.kernels.function import logits_of
from ray_imitation.kernels.jit import Indices
from ray_imitation.kernels.unroll import Course
from ray_imitation.kernels.workspace import Workspaces

_NO_ARRAY = np.empty((0, 0), np.float32)
_NO_MATRIX, _NO_VECTOR = torch.empty(0, 0), torch.empty(0)


class TunedSender(Sender):
    def __init__(self, shape: Shape, reduced: bool = False) -> None:
        super().__init__(shape)
        self._workspaces = Workspaces(shape, sender=True, reduced=reduced)
        self._weights = _parameters(self, self.start, self.encoder.weight, self.encoder.bias)

    def speak(self, objects: Tensor, uniforms: Tensor | None = None) -> tuple[Tensor, Tensor]:
        read, rows = self._starts(len(objects)), np.arange(len(objects))
        draws = _NO_ARRAY
        if uniforms is not None:
            draws = uniforms.expand(len(read), self.shape.message_length).contiguous().numpy()
        course = Course(objects.contiguous().numpy(), rows, read, rows, True, draws)
        logits = logits_of(course, self._workspaces, self._weights)
        return torch.from_numpy(read[:, 1:]), logits.permute(1, 2, 0)

    def follow(self, objects: Tensor, messages: Tensor) -> Tensor:
        experts, rows = len(messages), len(objects)
        read, roots = self._starts(experts * rows), np.tile(np.arange(rows), experts)
        read[:, 1:] = _checked(messages, self.shape).reshape(len(read), -1)
        order = _by_prefix(roots, read, self.shape)
        course = Course(objects.contiguous().numpy(), roots, read, order, False, _NO_ARRAY)
        logits = logits_of(course, self._workspaces, self._weights)
        return logits.unflatten(1, (experts, rows)).permute(1, 2, 3, 0)

    def _starts(self, rows: int) -> Indices:
        return np.full((rows, self.shape.message_length + 1), self.shape.vocab_size, np.int64)


class TunedReceiver(Receiver):
    def __init__(self, shape: Shape, reduced: bool = False) -> None:
        super().__init__(shape)
        self._workspaces = Workspaces(shape, sender=False, reduced=reduced)
        self._weights = _parameters(self, _NO_MATRIX, _NO_MATRIX, _NO_VECTOR)

    def forward(self, messages: Tensor) -> Tensor:
        if messages.is_floating_point():
            return super().forward(messages)
        read = np.zeros((len(messages), self.shape.message_length + 1), np.int64)
        read[:, :-1] = _checked(messages, self.shape)
        roots = np.zeros(len(read), np.int64)
        order = _by_prefix(roots, read, self.shape)
        course = Course(_NO_ARRAY, roots, read, order, False, _NO_ARRAY)
        logits = logits_of(course, self._workspaces, self._weights)
        return logits.view(*self.shape.output_shape, -1).movedim(-1, 0)


def _parameters(agent: Sender | Receiver, *beginning: Tensor) -> tuple[Tensor, ...]:
    """In the order of `layout.Parameters`."""
    gru, norm = agent.core.cell, agent.core.norm
    affine = (norm.weight, norm.bias) if agent.shape.layer_norm else (_NO_VECTOR, _NO_VECTOR)
    core = (gru.weight_ih, gru.bias_ih, gru.weight_hh, gru.bias_hh, *affine)
    return agent.embedding.weight, *core, *beginning, agent.head.weight, agent.head.bias


def _by_prefix(roots: Indices, read: Indices, shape: Shape) -> Indices:
    """Order the rows by initial state, then by as many symbols as fit in the key."""
    symbols = shape.vocab_size + 1
    depth = min(int(32 / math.log2(symbols)), read.shape[1])
    digits = symbols ** np.arange(depth)[::-1]
    return np.argsort((roots << 32) + read[:, :depth] @ digits, kind="stable")


def _checked(messages: Tensor, shape: Shape) -> Indices:
    symbols = messages.numpy()
    # The kernels do not check their indices. A negative one is huge when read without a sign.
    if symbols.view(np.uint64).max() >= shape.vocab_size:
        raise IndexError(f"symbols must run from 0 to {shape.vocab_size - 1}")
    return symbols
