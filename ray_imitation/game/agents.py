"""The reference Sender and Receiver, as the paper describes them."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ray_imitation.game.objectives import Policy

# Beyond this many rows, CUDA sums an embedding's gradient in no fixed order.
REPEATABLE_EMBEDDING_ROWS = 3072


@dataclass(frozen=True)
class Shape:
    attributes: int
    values: int
    vocab_size: int
    message_length: int
    hidden_size: int
    embedding_size: int
    layer_norm: bool
    end_symbol: bool = False


def look_up(symbols: Tensor, table: Tensor) -> Tensor:
    if table.is_cuda and torch.is_grad_enabled() and len(symbols) > REPEATABLE_EMBEDDING_ROWS:
        return functional.one_hot(symbols, len(table)).to(table.dtype) @ table
    return functional.embedding(symbols, table)


class Core(nn.Module):
    """One recurrent step: a GRU cell, then LayerNorm. The normalised state is carried on."""

    cell_type: type[nn.Module] = nn.GRUCell

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.cell: Any = self.cell_type(shape.embedding_size, shape.hidden_size)
        self.norm: Any = nn.LayerNorm(shape.hidden_size) if shape.layer_norm else nn.Identity()

    def inputs(self, embeddings: Tensor) -> Tensor:
        """What `forward` is given for each symbol, [symbols, width]."""
        return embeddings

    def begin(self, hidden: Tensor) -> Any:
        return hidden

    def forward(self, inputs: Tensor, state: Any) -> tuple[Tensor, Any]:
        """Return the output, [batch, hidden], and the next state."""
        hidden = self.norm(self.cell(inputs, state))
        return hidden, hidden


class LstmCore(Core):
    cell_type = nn.LSTMCell

    def begin(self, hidden: Tensor) -> Any:
        return hidden, torch.zeros_like(hidden)

    def forward(self, inputs: Tensor, state: Any) -> tuple[Tensor, Any]:
        hidden, memory = self.cell(inputs, state)
        hidden = self.norm(hidden)
        return hidden, (hidden, memory)


class Sender(nn.Module):
    """Objects are concatenated one-hots, [batch, attributes × values]."""

    def __init__(self, shape: Shape, core: type[Core] = Core) -> None:
        super().__init__()
        self.shape = shape
        self.encoder = nn.Linear(shape.attributes * shape.values, shape.hidden_size)
        self.embedding = nn.Embedding(shape.vocab_size, shape.embedding_size)
        self.start = nn.Parameter(0.01 * torch.randn(1, shape.embedding_size))
        self.core = core(shape)
        self.head = nn.Linear(shape.hidden_size, shape.vocab_size)

    def speak(self, objects: Tensor, uniforms: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Return messages, [batch, positions], and their logits, [batch, positions, symbols].

        Symbols are sampled with `uniforms`, [batch, positions]; without them, they are the argmax.
        """
        return self._unroll(objects, uniforms, None)

    def follow(self, objects: Tensor, messages: Tensor) -> Tensor:
        """Logits when fed each expert's messages, [experts, batch, positions] (teacher forcing)."""
        experts = len(messages)
        _, logits = self._unroll(objects.repeat(experts, 1), None, messages.flatten(0, 1))
        return logits.unflatten(0, (experts, -1))

    def input_table(self) -> Tensor:
        """The core's input for each symbol; the last row is for the start."""
        return self.core.inputs(torch.cat([self.embedding.weight, self.start]))

    def _unroll(
        self, objects: Tensor, uniforms: Tensor | None, forced: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        table = self.input_table()
        state = self.core.begin(self.encoder(objects))
        symbol = torch.full((len(objects),), self.shape.vocab_size, device=objects.device)
        symbols, logits = [], []
        for position in range(self.shape.message_length):
            hidden, state = self.core(look_up(symbol, table), state)
            logits.append(self.head(hidden))
            if forced is not None:
                symbol = forced[:, position]
            elif uniforms is not None:
                symbol = Policy(logits[-1].detach()).draw(uniforms[:, position])
            else:
                symbol = logits[-1].argmax(-1)
            symbols.append(symbol)
        return torch.stack(symbols, 1), torch.stack(logits, 1)


class Receiver(nn.Module):
    def __init__(self, shape: Shape, core: type[Core] = Core) -> None:
        super().__init__()
        self.shape = shape
        self.embedding = nn.Embedding(shape.vocab_size, shape.embedding_size)
        self.core = core(shape)
        self.head = nn.Linear(shape.hidden_size, shape.attributes * shape.values)

    def forward(self, messages: Tensor) -> Tensor:
        """From messages, [batch, positions], to logits, [batch, attributes, values]."""
        table = self.core.inputs(self.embedding.weight)
        state = self.core.begin(table.new_zeros(len(messages), self.shape.hidden_size))
        for symbol in messages.unbind(1):
            hidden, state = self.core(look_up(symbol, table), state)
        return self.head(hidden).unflatten(1, (self.shape.attributes, self.shape.values))


def gru(role: str, shape: Shape) -> nn.Module:
    return Sender(shape) if role == "sender" else Receiver(shape)


def lstm(role: str, shape: Shape) -> nn.Module:
    return Sender(shape, LstmCore) if role == "sender" else Receiver(shape, LstmCore)
