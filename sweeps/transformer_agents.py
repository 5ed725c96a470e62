"""The agents of transformer.yaml. docs/extending.md lists the methods that an agent needs."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from ray_imitation.game.agents import Sender, Shape, embed


class Blocks(nn.Module):
    """Transformer layers over a start token and the symbols."""

    def __init__(self, shape: Shape, layers: int, heads: int) -> None:
        super().__init__()
        size = shape.hidden_size
        self.symbols = nn.Parameter(torch.randn(shape.vocab_size, size))
        self.positions = nn.Parameter(torch.randn(shape.message_length + 1, size))
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(size, heads, 2 * size, 0, batch_first=True, norm_first=True)
            for _ in range(layers)
        )
        self.norm = nn.LayerNorm(size)

    def forward(self, context: Tensor, symbols: list[Tensor], causal: bool) -> Tensor:
        """`context` is added to every token, and is all that the start token holds."""
        tokens = [context, *(context + embed(each, self.symbols) for each in symbols)]
        vectors = torch.stack(tokens, 1) + self.positions[: len(tokens)]
        mask = nn.Transformer.generate_square_subsequent_mask(len(tokens), vectors.device)
        for layer in self.layers:
            vectors = layer(vectors, mask if causal else None, is_causal=causal)
        return self.norm(vectors)


class TransformerSender(Sender):
    """`Sender` builds `speak`, `follow` and `relax` on `unroll`, so every channel works."""

    def __init__(self, shape: Shape, layers: int, heads: int) -> None:
        nn.Module.__init__(self)
        self.shape = shape
        self.encoder = nn.Linear(shape.input_size, shape.hidden_size)
        nn.init.normal_(self.encoder.weight, std=0.5)  # on the scale of the positions' vectors
        self.blocks = Blocks(shape, layers, heads)
        self.head = nn.Linear(shape.hidden_size, shape.vocab_size)

    def unroll(
        self, objects: Tensor, choose: Callable[[Tensor, int], Tensor]
    ) -> tuple[Tensor, Tensor]:
        first, symbols, logits = self.encoder(objects), [], []
        for position in range(self.shape.message_length):
            logits.append(self.head(self.blocks(first, symbols, causal=True)[:, -1]))
            symbols.append(choose(logits[-1], position))
        return torch.stack(symbols, 1), torch.stack(logits, 1)


class TransformerReceiver(nn.Module):
    def __init__(self, shape: Shape, layers: int, heads: int) -> None:
        super().__init__()
        self.shape = shape
        self.blocks = Blocks(shape, layers, heads)
        tokens = shape.message_length + 1
        self.head = nn.Linear(tokens * shape.hidden_size, math.prod(shape.output_shape))

    def forward(self, messages: Tensor) -> Tensor:
        context = self.head.weight.new_zeros(len(messages), self.shape.hidden_size)
        vectors = self.blocks(context, list(messages.unbind(1)), causal=False)
        return self.head(vectors.flatten(1)).unflatten(1, self.shape.output_shape)


def transformer(role: str, shape: Shape, layers: int = 1, heads: int = 4) -> nn.Module:
    return (TransformerSender if role == "sender" else TransformerReceiver)(shape, layers, heads)
