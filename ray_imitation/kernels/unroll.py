"""The whole recurrence, forwards and backwards, one cache-sized tile of rows at a time.

Neighbouring rows that have read the same symbols from the same initial state share a *node*, so
each step of a tile is one level of a prefix tree. A node's state is multiplied once, by the
recurrent and the head's weights joined side by side; that *projection* holds its children's gates
and then its own logits.
"""

from typing import NamedTuple

import numpy as np

from ray_imitation.kernels import cell
from ray_imitation.kernels.jit import Floats, Indices, helper, kernel
from ray_imitation.kernels.product import multiply

TILE = 96


class Weights(NamedTuple):
    table: Floats  # [symbols, 3 × size]
    vectors: Floats  # see cell.forward
    joint: Floats  # [3 × size + padded choices, size]
    transposed: Floats
    head_bias: Floats
    layer_norm: bool
    every_step: bool  # logits after every step, as a Sender's, or after the last only


class Trace(NamedTuple):
    """What the forward pass leaves for the backward pass. Nodes are numbered as they are made."""

    order: Indices  # the rows, arranged so that like prefixes are neighbours
    row_nodes: Indices  # [steps + 1, rows], in that order
    parents: Indices  # counted from the start of the level above; at level 0, the initial state
    symbols: Indices
    states: Floats
    memos: Floats


@helper
def _columns(weights: Weights, depth: int, steps: int) -> tuple[int, int]:
    """The part of the projection that this level needs."""
    gates, width = weights.table.shape[1], len(weights.joint)
    has_logits = depth == steps or (depth > 0 and weights.every_step)
    return gates if depth == steps else 0, width if has_logits else gates


@helper
def _choose(logits: Floats, row: int, step: int, uniforms: Floats, cumulative: Floats) -> int:
    """Sample as `Policy.draw` does, or take the argmax if `uniforms` is empty."""
    choices = len(logits)
    symbol, top = 0, logits[0, row, step]
    for choice in range(1, choices):
        if logits[choice, row, step] > top:
            symbol, top = choice, logits[choice, row, step]
    if len(uniforms) == 0:
        return symbol
    total = np.float32(0)
    for choice in range(choices):
        total += np.exp(logits[choice, row, step] - top)
        cumulative[choice] = total
    symbol = 0
    for choice in range(choices - 1):
        symbol += cumulative[choice] <= uniforms[row, step] * total
    return symbol


@kernel
def forward(
    weights: Weights,
    initial: Floats,
    roots: Indices,
    read: Indices,
    speaks: bool,
    uniforms: Floats,
    keep: bool,
    trace: Trace,
    logits: Floats,
    projections: Floats,
) -> None:
    """Row r starts from `initial[roots[r]]` and reads `read[r, step]`, which is [rows, steps + 1].

    An agent that `speaks` writes each symbol that it chooses into the next column of `read`.
    Fills `logits`, [choices, rows, outputs]. Unless `keep`, each tile overwrites the one before.
    `projections` is room for one level of one tile.
    """
    order, row_nodes, parents, symbols, states, memos = trace
    steps, gates = read.shape[1] - 1, weights.table.shape[1]
    cumulative = np.empty(len(logits), np.float32)
    above = first = end = 0
    for top in range(0, len(order), TILE):
        bottom = min(top + TILE, len(order))
        end = end if keep else 0
        for depth in range(steps + 1):
            above, first = first, end
            for at in range(top, bottom):
                parent = row_nodes[depth - 1, at] - above if depth else roots[order[at]]
                symbol = read[order[at], depth - 1] if depth else 0
                if at == top or parent != parents[end - 1] or symbol != symbols[end - 1]:
                    parents[end], symbols[end] = parent, symbol
                    end += 1
                row_nodes[depth, at] = end - 1

            if depth:
                cell.forward(
                    parents[first:end],
                    symbols[first:end],
                    weights.table,
                    weights.vectors,
                    weights.layer_norm,
                    states[above:first],
                    projections,
                    states[first:end],
                    memos[first:end] if keep else memos,
                )
            else:
                for node in range(first, end):
                    for j in range(states.shape[1]):
                        states[node, j] = initial[parents[node], j]
            left, right = _columns(weights, depth, steps)
            level = projections[: end - first, left:right]
            upcoming = memos[end : end + (TILE if keep else 0)]
            multiply(states[first:end], weights.transposed[:, left:right], level, False, upcoming)

            if right > gates:
                output = depth - 1 if weights.every_step else 0
                for at in range(top, bottom):
                    row, node = order[at], row_nodes[depth, at] - first
                    for choice in range(len(logits)):
                        logit = projections[node, gates + choice] + weights.head_bias[choice]
                        logits[choice, row, output] = logit
                    if speaks:
                        read[row, depth] = _choose(logits, row, output, uniforms, cumulative)


@kernel
def backward(
    weights: Weights,
    trace: Trace,
    d_logits: Floats,
    d_initial: Floats,
    d_table: Floats,
    d_vectors: Floats,
    d_joint: Floats,
    d_states: Floats,
    d_projections: Floats,
) -> None:
    """Add to the four gradients. The last two arrays are room for two levels of one tile."""
    order, row_nodes, parents, symbols, states, memos = trace
    steps, gates = len(row_nodes) - 1, weights.table.shape[1]
    for top in range((len(order) - 1) // TILE * TILE, -1, -TILE):
        bottom = min(top + TILE, len(order))
        for depth in range(steps, -1, -1):
            first, end = row_nodes[depth, top], row_nodes[depth, bottom - 1] + 1
            d_state, d_projection = d_states[depth % 2], d_projections[depth % 2]
            left, right = _columns(weights, depth, steps)
            if right > gates:
                for node in range(end - first):
                    for column in range(gates, right):
                        d_projection[node, column] = 0
                output = depth - 1 if weights.every_step else 0
                for at in range(top, bottom):
                    row, node = order[at], row_nodes[depth, at] - first
                    for choice in range(len(d_logits)):
                        d_projection[node, gates + choice] += d_logits[choice, row, output]

            d_level = d_projection[: end - first, left:right]
            above = row_nodes[max(depth - 1, 0), top]
            joint = weights.joint[left:right]
            multiply(d_level, joint, d_state, depth < steps, states[above:first])
            multiply(d_level.T, states[first:end], d_joint[left:right], True, memos[first:end])

            if depth:
                cell.backward(
                    parents[first:end],
                    symbols[first:end],
                    weights.vectors,
                    weights.layer_norm,
                    states[above:first],
                    memos[first:end],
                    d_state,
                    d_states[1 - depth % 2],
                    d_projections[1 - depth % 2],
                    d_table,
                    d_vectors,
                )
            else:
                for node in range(first, end):
                    for j in range(d_state.shape[1]):
                        d_initial[parents[node], j] += d_state[node - first, j]
