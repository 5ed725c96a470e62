"""The arrays of one unroll, kept from batch to batch, since the system clears every fresh page."""

import math
import weakref

import numpy as np

from ray_imitation.game.agents import Shape
from ray_imitation.kernels.jit import Floats, Pairs
from ray_imitation.kernels.layout import Gradients, Weights
from ray_imitation.kernels.product import LINE
from ray_imitation.kernels.unroll import TILE, Room, Trace


class Workspace:
    """For up to `rows` rows. With `keep`, it keeps every state for a backward pass."""

    def __init__(self, shape: Shape, sender: bool, reduced: bool, rows: int, keep: bool) -> None:
        self.rows = rows
        size, features = shape.hidden_size, shape.input_size
        symbols, choices = (
            shape.vocab_size + sender,
            shape.vocab_size if sender else math.prod(shape.output_shape),
        )
        width, levels = 3 * size + _padded(choices), shape.message_length + 1
        nodes = levels * (rows if keep else TILE)

        def pairs(*shape: int) -> Pairs | None:
            return _zeros(*shape).view(np.uint32) if reduced else None

        def layout() -> Gradients:
            return Gradients(
                initial=_zeros(rows if sender else 1, size),
                inputs=_zeros(symbols, shape.embedding_size),
                table=_zeros(symbols, 3 * size),
                vectors=_zeros(3, size),
                joint=_zeros(width, size),
            )

        self.gradients = layout()
        self.weights = Weights(
            *layout(),
            transposed=_zeros(size, width),
            head_bias=_zeros(choices),
            scratch=_zeros(max(shape.embedding_size, features * sender), 3 * size),
            paired_joint=pairs(width // 2, size),
            paired_transposed=pairs(size // 2, width),
            layer_norm=shape.layer_norm,
            every_step=sender,
        )
        self.trace = Trace(
            row_nodes=np.empty((levels, rows), np.int64),
            parents=np.empty(nodes, np.int64),
            symbols=np.empty(nodes, np.int64),
            states=_zeros(nodes, size),
            memos=_zeros(nodes, _padded(4 * size + 2)),
        )
        self.room = Room(
            states=_zeros(2, TILE, size),
            projections=_zeros(2, TILE, width),
            cumulative=_zeros(choices),
            across=pairs(TILE, width // 2),
            left=pairs(TILE // 2, width),
            right=pairs(TILE // 2, size),
        )


class Workspaces:
    """An agent's. It needs several only if it is called again before its backward pass."""

    def __init__(self, shape: Shape, sender: bool, reduced: bool) -> None:
        self._kind = (shape, sender, reduced)
        self._free: dict[bool, list[Workspace]] = {False: [], True: []}

    def lend(self, rows: int, borrower: object | None) -> Workspace:
        """It comes back once the borrower is gone; without one, by the next call."""
        keep = borrower is not None
        free = self._free[keep]
        workspace = free.pop() if free else None
        if workspace is None or workspace.rows < rows:
            workspace = Workspace(*self._kind, rows, keep)
        if keep:
            weakref.finalize(borrower, free.append, workspace)
        else:
            free.append(workspace)
        return workspace


def _padded(count: int) -> int:
    return -(-count // LINE) * LINE


def _zeros(*shape: int) -> Floats:
    """Rows that start on a cache line are read faster."""
    count = math.prod(shape)
    memory = np.zeros(count + LINE, np.float32)
    return memory[-memory.ctypes.data // 4 % LINE :][:count].reshape(shape)
