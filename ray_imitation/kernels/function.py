"""The compiled unroll as one step of autograd, so that losses stay plain PyTorch."""

import math
import weakref
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ray_imitation.kernels import unroll
from ray_imitation.kernels.jit import Floats, Indices
from ray_imitation.kernels.product import LINE


class Pool:
    """Memory kept from batch to batch, since the system clears every fresh page."""

    def __init__(self) -> None:
        self._free: list[Floats] = []

    def lend(self, borrower: object, size: int) -> Floats:
        """The memory comes back once the borrower is gone."""
        memory = self._free.pop() if self._free else None
        if memory is None or len(memory) < size:
            memory = _aligned(size)
        weakref.finalize(borrower, self._free.append, memory)
        return memory


@dataclass(frozen=True)
class Course:
    """What to unroll; see `unroll.forward`."""

    roots: Indices
    read: Indices
    speaks: bool
    uniforms: Floats
    every_step: bool
    layer_norm: bool
    differentiable: bool
    pool: Pool


class Unroll(torch.autograd.Function):
    """Takes initial states, input table, recurrent weights, vectors, head weights and head bias.

    Returns logits as [choices, rows, outputs].
    """

    @staticmethod
    def forward(ctx: Any, course: Course, *tensors: Tensor) -> Tensor:
        initial, table, recurrent, vectors, head, head_bias = map(_array, tensors)
        gates, size = recurrent.shape
        width = gates + _padded(len(head))
        joint, transposed = _zeros(width, size), _aligned(size, width)
        joint[:gates], joint[gates : gates + len(head)] = recurrent, head
        transposed[:] = joint.T
        ctx.weights = unroll.Weights(
            table, vectors, joint, transposed, head_bias, course.layer_norm, course.every_step
        )
        ctx.initial_shape = initial.shape

        rows, levels = course.read.shape
        nodes = levels * (rows if course.differentiable else unroll.TILE)
        memo = _padded(4 * size + 2)
        memory = course.pool.lend(ctx, nodes * (memo + size))
        ctx.trace = unroll.Trace(
            order=np.arange(rows) if course.speaks else _by_prefix(course, len(table)),
            row_nodes=np.empty((levels, rows), np.int64),
            parents=np.empty(nodes, np.int64),
            symbols=np.empty(nodes, np.int64),
            states=memory[nodes * memo :][: nodes * size].reshape(nodes, size),
            memos=memory[: nodes * memo].reshape(nodes, memo),
        )
        logits = np.empty((len(head), rows, levels - 1 if course.every_step else 1), np.float32)
        inputs = (initial, course.roots, course.read, course.speaks, course.uniforms)
        room = _aligned(unroll.TILE, width)
        unroll.forward(ctx.weights, *inputs, course.differentiable, ctx.trace, logits, room)
        return torch.from_numpy(logits)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, d_logits: Tensor) -> tuple[Tensor | None, ...]:
        weights = ctx.weights
        (width, size), gates = weights.joint.shape, weights.table.shape[1]
        shapes = (ctx.initial_shape, weights.table.shape, weights.vectors.shape, (width, size))
        gradients = [_zeros(*shape) for shape in shapes]
        room = [_aligned(2, unroll.TILE, size), _aligned(2, unroll.TILE, width)]
        unroll.backward(weights, ctx.trace, _array(d_logits), *(gradients + room))
        d_initial, d_table, d_vectors, d_joint = map(torch.from_numpy, gradients)
        d_head = d_joint[gates : gates + len(d_logits)]
        return None, d_initial, d_table, d_joint[:gates], d_vectors, d_head, d_logits.sum((1, 2))


def _by_prefix(course: Course, symbols: int) -> Indices:
    """Order the rows by initial state, then by as many symbols as fit in the key."""
    depth = min(int(32 / math.log2(symbols + 1)), course.read.shape[1])
    digits = symbols ** np.arange(depth)[::-1]
    return np.argsort((course.roots << 32) + course.read[:, :depth] @ digits, kind="stable")


def _array(tensor: Tensor) -> Floats:
    return tensor.detach().contiguous().numpy()


def _padded(count: int) -> int:
    return -(-count // LINE) * LINE


def _aligned(*shape: int) -> Floats:
    """Rows that start on a cache line are read faster."""
    count = math.prod(shape)
    memory = np.empty(count + LINE, np.float32)
    return memory[-memory.ctypes.data // 4 % LINE :][:count].reshape(shape)


def _zeros(*shape: int) -> Floats:
    array = _aligned(*shape)
    array.fill(0)
    return array
