"""The whole recurrence, forwards and backwards, one cache-sized tile of rows at a time.

Neighbouring rows that have read the same symbols from the same initial state share a *node*, so
each step of a tile is one level of a prefix tree. A node's state is multiplied once, by the
recurrent and the head's weights joined side by side; that *projection* holds its children's gates
and then its own logits.
"""

from typing import NamedTuple

import numpy as np

from ray_imitation.kernels import cell
from ray_imitation.kernels.jit import Floats, Indices, Pairs, helper, kernel
from ray_imitation.kernels.layout import Gradients, Weights
from ray_imitation.kernels.product import multiply, paired_across, paired_before, paired_down

TILE = 96


class Course(NamedTuple):
    """What to unroll. Row r starts from the object `roots[r]`, and reads `read[r, step]`."""

    objects: Floats  # one-hot; empty for a Receiver
    roots: Indices
    read: Indices  # [rows, steps + 1]
    order: Indices  # the rows, arranged so that like prefixes are neighbours
    speaks: bool  # whether each symbol that is chosen is written into the next column of `read`
    uniforms: Floats  # [rows, steps], to sample those symbols with; empty for the argmax


class Trace(NamedTuple):
    """What the forward pass leaves for the backward pass. Nodes are numbered as they are made."""

    row_nodes: Indices  # [steps + 1, rows], in the course's order
    parents: Indices  # counted from the start of the level above; at level 0, the initial state
    symbols: Indices
    states: Floats
    memos: Floats


class Room(NamedTuple):
    """For one tile's work."""

    states: Floats  # two levels, as `projections` has; of gradients, in the backward pass
    projections: Floats
    cumulative: Floats  # over one row's choices
    across: Pairs | None  # these three are for the operands of products in reduced precision
    left: Pairs | None
    right: Pairs | None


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
    weights: Weights, course: Course, trace: Trace, room: Room, keep: bool, logits: Floats
) -> None:
    """Fill `logits`, [choices, rows, outputs]. Unless `keep`, each tile overwrites the last."""
    _, roots, read, order, speaks, uniforms = course
    row_nodes, parents, symbols, states, memos = trace
    steps, gates, size = read.shape[1] - 1, weights.table.shape[1], states.shape[1]
    projections, cumulative = room.projections[0], room.cumulative
    transposed = paired_before(weights.transposed, weights.paired_transposed)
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
                    for j in range(size):
                        states[node, j] = weights.initial[parents[node], j]
            left, right = _columns(weights, depth, steps)
            level = projections[: end - first, left:right]
            upcoming = memos[end : end + (TILE if keep else 0)]
            part = transposed[:, left:right]
            multiply(paired_across(states[first:end], room.across), part, level, False, upcoming)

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
    weights: Weights, course: Course, trace: Trace, room: Room, d_logits: Floats, found: Gradients
) -> None:
    row_nodes, parents, symbols, states, memos = trace
    order, d_states, d_projections = course.order, room.states, room.projections
    steps, gates, size = len(row_nodes) - 1, weights.table.shape[1], states.shape[1]
    joint = paired_before(weights.joint, weights.paired_joint)
    per_row = len(weights.joint) // len(joint)
    d_initial, _, d_table, d_vectors, d_joint = found
    for gradient in found:
        gradient[:] = 0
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
            part = joint[left // per_row : right // per_row]
            d_rows = paired_across(d_level, room.across)
            multiply(d_rows, part, d_state, depth < steps, states[above:first])
            d_columns = paired_down(d_level, room.left).T
            level = paired_down(states[first:end], room.right)
            multiply(d_columns, level, d_joint[left:right], True, memos[first:end])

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
                    for j in range(size):
                        d_initial[parents[node], j] += d_state[node - first, j]
