"""GRU agents that run the tuned CPU unroll."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ray_imitation.game.agents import Receiver, Sender, Shape
from ray_imitation.kernels.function import Course, Pool, Unroll
from ray_imitation.kernels.jit import Floats, Indices

_ARGMAX = np.empty((0, 0), np.float32)


class TunedSender(Sender):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.pool = Pool()

    def speak(self, objects: Tensor, uniforms: Tensor | None = None) -> tuple[Tensor, Tensor]:
        read = self._starts(len(objects))
        draws = _ARGMAX
        if uniforms is not None:
            draws = uniforms.expand(len(read), self.shape.message_length).contiguous().numpy()
        initial, roots = self.encoder(objects), np.arange(len(objects))
        logits = _unroll(self, initial, self.input_table(), roots, read, draws)
        return torch.from_numpy(read[:, 1:]), logits.permute(1, 2, 0)

    def follow(self, objects: Tensor, messages: Tensor) -> Tensor:
        experts, rows = len(messages), len(objects)
        read = self._starts(experts * rows)
        read[:, 1:] = _checked(messages.flatten(0, 1), self.shape)
        initial, roots = self.encoder(objects), np.tile(np.arange(rows), experts)
        logits = _unroll(self, initial, self.input_table(), roots, read)
        return logits.permute(1, 2, 0).unflatten(0, (experts, rows))

    def _starts(self, rows: int) -> Indices:
        return np.full((rows, self.shape.message_length + 1), self.shape.vocab_size, np.int64)


class TunedReceiver(Receiver):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.pool = Pool()

    def forward(self, messages: Tensor) -> Tensor:
        read = np.zeros((len(messages), self.shape.message_length + 1), np.int64)
        read[:, :-1] = _checked(messages, self.shape)
        initial, roots = torch.zeros(1, self.shape.hidden_size), np.zeros(len(read), np.int64)
        logits = _unroll(self, initial, self.embedding.weight, roots, read)
        return logits.view(self.shape.attributes, self.shape.values, -1).permute(2, 0, 1)


def _unroll(
    agent: TunedSender | TunedReceiver,
    initial: Tensor,
    embeddings: Tensor,
    roots: Indices,
    read: Indices,
    uniforms: Floats | None = None,
) -> Tensor:
    shape, gru, norm = agent.shape, agent.core.cell, agent.core.norm
    # The reset gate scales the candidate's recurrent bias, so that one cannot join the table.
    gate_bias, candidate_bias = gru.bias_hh.split(2 * shape.hidden_size)
    zeros = torch.zeros(shape.hidden_size)
    bias = gru.bias_ih + torch.cat([gate_bias, zeros])
    table = functional.linear(embeddings, gru.weight_ih, bias)
    affine = (norm.weight, norm.bias) if shape.layer_norm else (zeros, zeros)
    course = Course(
        roots,
        read,
        speaks=uniforms is not None,
        uniforms=_ARGMAX if uniforms is None else uniforms,
        every_step=isinstance(agent, Sender),
        layer_norm=shape.layer_norm,
        differentiable=torch.is_grad_enabled(),
        pool=agent.pool,
    )
    vectors = torch.stack([candidate_bias, *affine])
    head = (agent.head.weight, agent.head.bias)
    return Unroll.apply(course, initial, table, gru.weight_hh, vectors, *head)


def _checked(messages: Tensor, shape: Shape) -> Indices:
    symbols = messages.numpy()
    # The kernels do not check their indices.
    if not 0 <= symbols.min() <= symbols.max() < shape.vocab_size:
        raise IndexError(f"symbols must run from 0 to {shape.vocab_size - 1}")
    return symbols
