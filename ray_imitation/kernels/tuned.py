"""GRU agents that run the compiled unroll, as one operation of autograd."""

import math
import weakref
from collections.abc import Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from ray_imitation.game.agents import Receiver, Sender, Shape
from ray_imitation.kernels import layout, unroll
from ray_imitation.kernels.jit import Floats, Indices, Pairs
from ray_imitation.kernels.layout import Gradients, Parameters, Weights
from ray_imitation.kernels.product import LINE
from ray_imitation.kernels.unroll import TILE, Scratch, Trace, UnrollInputs

_NO_MATRIX, _NO_VECTOR = torch.empty(0, 0), torch.empty(0)


class TunedSender(Sender):
    def __init__(self, shape: Shape, reduced: bool = False) -> None:
        super().__init__(shape)
        self.kernels = Kernels(self, reduced, self.start, self.encoder.weight, self.encoder.bias)

    def speak(self, objects: Tensor, uniforms: Tensor | None = None) -> tuple[Tensor, Tensor]:
        inputs = self.to_speak(objects, uniforms)
        logits = self.kernels.apply(inputs)
        return torch.from_numpy(inputs.read[:, 1:]), logits.permute(1, 2, 0)

    def follow(self, objects: Tensor, messages: Tensor) -> Tensor:
        logits = self.kernels.apply(self.to_follow(objects, messages))
        return logits.unflatten(1, messages.shape[:2]).permute(1, 2, 3, 0)

    def relax(
        self, objects: Tensor, gumbels: Tensor, temperature: float, straight_through: bool
    ) -> Tensor:
        return self.kernels.apply(self.to_relax(objects, gumbels, temperature, straight_through))

    def to_speak(self, objects: Tensor, uniforms: Tensor | None = None) -> UnrollInputs:
        read, rows = self._starts(len(objects)), np.arange(len(objects))
        inputs = UnrollInputs(rows, read, rows, objects.contiguous().numpy(), speaks=True)
        if uniforms is None:
            return inputs
        return inputs._replace(uniforms=_copy(uniforms, len(read), self.shape.message_length))

    def to_follow(self, objects: Tensor, messages: Tensor) -> UnrollInputs:
        experts, rows = len(messages), len(objects)
        read, roots = self._starts(experts * rows), np.arange(experts * rows) % rows
        read[:, 1:] = _checked(messages, self.shape).reshape(len(read), -1)
        order = _by_prefix(roots, read, self.shape)
        return UnrollInputs(roots, read, order, objects.contiguous().numpy())

    def to_relax(
        self, objects: Tensor, gumbels: Tensor, temperature: float, straight_through: bool
    ) -> UnrollInputs:
        shape, vectors = self.shape, _no_symbols(self.shape, len(objects))
        vectors[0, :, -1] = 1  # the start symbol
        return self.to_speak(objects)._replace(
            vectors=vectors,
            soft=_copy(gumbels, len(objects), shape.message_length, shape.vocab_size),
            temperature=float(temperature),
            straight_through=bool(straight_through),
        )

    def _starts(self, rows: int) -> Indices:
        return np.full((rows, self.shape.message_length + 1), self.shape.vocab_size, np.int64)


class TunedReceiver(Receiver):
    def __init__(self, shape: Shape, reduced: bool = False) -> None:
        super().__init__(shape)
        self.kernels = Kernels(self, reduced, _NO_MATRIX, _NO_MATRIX, _NO_VECTOR)

    def forward(self, messages: Tensor) -> Tensor:
        if messages.shape[1] != self.shape.message_length:  # a plug-in channel may cut or extend it
            return super().forward(messages)
        logits = self.kernels.apply(self.to_read(messages), messages)
        return logits.view(*self.shape.output_shape, -1).movedim(-1, 0)

    def to_read(self, messages: Tensor) -> UnrollInputs:
        read = np.zeros((len(messages), self.shape.message_length + 1), np.int64)
        roots = np.zeros(len(read), np.int64)
        if not messages.is_floating_point():
            read[:, :-1] = _checked(messages, self.shape)
            return UnrollInputs(roots, read, _by_prefix(roots, read, self.shape))
        vectors = _no_symbols(self.shape, len(read))
        vectors[:-1, :, :-1] = messages.detach().numpy().swapaxes(0, 1)
        # The table's last row holds only the biases, which so count once whatever a vector's sum.
        vectors[..., -1] = 1 - vectors.sum(-1)
        return UnrollInputs(roots, read, np.arange(len(read)), vectors=vectors)


class Kernels:
    """An agent's parameters as the kernels take them, and the workspaces that are not in use."""

    def __init__(self, agent: Sender | Receiver, reduced: bool, *sender_only: Tensor) -> None:
        gru, norm, head = agent.core.cell, agent.core.norm, agent.head
        affine = (norm.weight, norm.bias) if agent.shape.layer_norm else (_NO_VECTOR, _NO_VECTOR)
        core = (gru.weight_ih, gru.bias_ih, gru.weight_hh, gru.bias_hh, *affine)
        # In the order of `Parameters`.
        self.tensors = (agent.embedding.weight, *core, *sender_only, head.weight, head.bias)
        self._kind = (agent.shape, isinstance(agent, Sender), reduced)
        self._free: dict[bool, list[Workspace]] = {False: [], True: []}

    def apply(self, inputs: UnrollInputs, messages: Tensor | None = None) -> Tensor:
        """`Unroll.result`, with its gradient. `messages` are those that a Receiver reads."""
        if torch.is_grad_enabled():
            return _Function.apply(self, inputs, messages, *self.tensors)
        return torch.from_numpy(Unroll(self, as_arrays(self.tensors), inputs, keep=False).result)

    def start(self, inputs: UnrollInputs) -> "Unroll":
        """A forward pass outside autograd. Each weight and its `grad` must stay in its place."""
        return Unroll(self, self._parameters, inputs)

    @cached_property
    def _parameters(self) -> Parameters:
        return as_arrays(self.tensors)

    @cached_property
    def gradients(self) -> Parameters:
        return as_arrays([cast(Tensor, each.grad) if len(each) else each for each in self.tensors])

    def lend(self, rows: int, borrower: object, keep: bool) -> "Workspace":
        """The workspace comes back once the borrower is gone."""
        free = self._free[keep]
        workspace = free.pop() if free else None
        if workspace is None or workspace.rows < rows:
            workspace = Workspace(*self._kind, rows, keep)
        weakref.finalize(borrower, free.append, workspace)
        return workspace


class Unroll:
    """One forward pass. With `keep`, it keeps every state for a backward pass.

    Its `result` is the logits, [choices, rows, outputs]; or a Sender's Gumbel-softmax messages,
    [rows, positions, symbols].
    """

    def __init__(
        self, kernels: Kernels, parameters: Parameters, inputs: UnrollInputs, keep: bool = True
    ) -> None:
        rows, levels = inputs.read.shape
        self.inputs, self._kernels, self._parameters = inputs, kernels, parameters
        self._space = space = kernels.lend(rows, self, keep)
        outputs = levels - 1 if space.weights.every_step else 1
        self._logits = np.empty((len(parameters.head), rows, outputs), np.float32)
        layout.arrange(parameters, inputs.objects, space.weights)
        unroll.forward(space.weights, inputs, space.trace, space.scratch, keep, self._logits)
        self.result = (
            inputs.vectors[1:, :, :-1].swapaxes(0, 1) if len(inputs.soft) else self._logits
        )

    def backward(self, d_result: Floats, gradients: Parameters | None = None) -> Floats | None:
        """Overwrite `gradients`, or each `grad`. A Receiver returns the gradient of any vectors."""
        inputs, space, gradients = self.inputs, self._space, gradients or self._kernels.gradients
        levels, rows, symbols = inputs.vectors.shape
        d_vectors = np.zeros((levels, rows, _padded(symbols)), np.float32)
        if len(inputs.soft):
            d_vectors[1:, :, : symbols - 1] = d_result.swapaxes(0, 1)
            d_logits = np.empty_like(self._logits)
        else:
            d_logits = np.ascontiguousarray(d_result, np.float32).reshape(self._logits.shape)
        weights, found = space.weights, space.gradients
        unroll.backward(weights, inputs, space.trace, space.scratch, d_logits, d_vectors, found)
        layout.gather(self._parameters, inputs.objects, weights, found, gradients)
        d_logits.reshape(len(d_logits), -1).sum(1, out=gradients.head_bias)
        if inputs.speaks or not levels:
            return None
        d_read = d_vectors[:-1, :, :symbols].swapaxes(0, 1)
        return d_read[..., :-1] - d_read[..., -1:]


class _Function(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, kernels: Kernels, inputs: UnrollInputs, _: Tensor | None, *parameters: Tensor
    ) -> Tensor:
        ctx.parameters = as_arrays(parameters)
        ctx.unroll = Unroll(kernels, ctx.parameters, inputs)
        # The backward pass reads a Sender's vectors again, so the caller gets its own copy.
        return torch.from_numpy(ctx.unroll.result.copy() if len(inputs.soft) else ctx.unroll.result)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, d_result: Tensor) -> tuple[Tensor | None, ...]:
        gradients = Parameters(*map(np.empty_like, ctx.parameters))
        found = ctx.unroll.backward(d_result.contiguous().numpy(), gradients)
        d_messages = None if found is None else torch.from_numpy(found)
        return None, None, d_messages, *map(torch.from_numpy, gradients)


class Workspace:
    """The arrays of one unroll. They are reused, since the system clears every fresh page."""

    def __init__(self, shape: Shape, sender: bool, reduced: bool, rows: int, keep: bool) -> None:
        self.rows = rows
        size, symbols = shape.hidden_size, shape.vocab_size + 1
        choices = shape.vocab_size if sender else math.prod(shape.output_shape)
        width, levels = 3 * size + _padded(choices), shape.message_length + 1
        nodes = levels * (rows if keep else TILE)

        def pairs(*shape: int) -> Pairs | None:
            return _zeros(*shape).view(np.uint32) if reduced else None

        def shared_fields() -> Gradients:
            return Gradients(
                initial=_zeros(rows if sender else 1, size),
                inputs=_zeros(symbols, shape.embedding_size),
                table=_zeros(symbols, 3 * size),
                vectors=_zeros(3, size),
                joint=_zeros(width, size),
            )

        self.gradients = shared_fields()
        self.weights = Weights(
            *shared_fields(),
            transposed=_zeros(size, width),
            head_bias=_zeros(choices),
            scratch=_zeros(max(shape.embedding_size, shape.input_size * sender), 3 * size),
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
        self.scratch = Scratch(
            states=_zeros(2, TILE, size),
            projections=_zeros(2, TILE, width),
            cumulative=_zeros(choices),
            table=_zeros(TILE, 3 * size),
            transposed_table=_zeros(3 * size, _padded(symbols)),
            across=pairs(TILE, width // 2),
            left=pairs(TILE // 2, width),
            right=pairs(TILE // 2, size),
        )


def as_arrays(tensors: Sequence[Tensor]) -> Parameters:
    return Parameters(*(tensor.detach().numpy() for tensor in tensors))


def _by_prefix(roots: Indices, read: Indices, shape: Shape) -> Indices:
    """Order the rows by initial state, then by as many symbols as fit in the key."""
    symbols = shape.vocab_size + 1
    depth = min(int(32 / math.log2(symbols)), read.shape[1])
    digits = symbols ** np.arange(depth - 1, -1, -1)
    return ((roots << 32) + read[:, :depth] @ digits).argsort(kind="stable")


def _checked(messages: Tensor, shape: Shape) -> Indices:
    symbols = messages.numpy().astype(np.int64, copy=False)
    # The kernels do not check their indices. A negative one is huge when read without a sign.
    if symbols.view(np.uint64).max() >= shape.vocab_size:
        raise IndexError(f"symbols must run from 0 to {shape.vocab_size - 1}")
    return symbols


def _copy(tensor: Tensor, *shape: int) -> Floats:
    array = np.empty(shape, np.float32)
    array[:] = tensor.numpy()
    return array


def _no_symbols(shape: Shape, rows: int) -> Floats:
    return np.zeros((shape.message_length + 1, rows, shape.vocab_size + 1), np.float32)


def _padded(count: int) -> int:
    return -(-count // LINE) * LINE


def _zeros(*shape: int) -> Floats:
    """Rows that start on a cache line are read faster."""
    count = math.prod(shape)
    memory = np.zeros(count + LINE, np.float32)
    return memory[-memory.ctypes.data // 4 % LINE :][:count].reshape(shape)
