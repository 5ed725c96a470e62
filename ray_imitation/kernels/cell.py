"""The GRU's gates and LayerNorm for one level of a prefix tree, forwards and backwards.

Loops are short and run over row views, which is what lets them vectorise.

A row of `projections` is a parent's state times the recurrent weights: reset, update and
candidate parts, each `size` wide. A row of `table` is the same for a symbol, with biases added.
A row of `memos` keeps, for the backward pass, those three gates, the candidate's recurrent term,
and LayerNorm's mean and scale.
"""

import numpy as np

from ray_imitation.kernels.jit import Floats, Indices, helper, inlined

f32 = np.float32
EPSILON = f32(1e-5)  # nn.LayerNorm's
ZERO, HALF, ONE, SATURATED = f32(0), f32(0.5), f32(1), f32(9)
# A minimax fit of tanh on [-9, 9]; its relative error, 2e-8, is below 32-bit rounding.
P1, P2, P3, P4 = f32(1.338398271e-1), f32(3.498998983e-3), f32(2.066131060e-5), f32(1.341988887e-8)
Q1, Q2, Q3, Q4 = f32(4.671730420e-1), f32(2.589021742e-2), f32(3.291043135e-4), f32(7.804756694e-7)


@inlined
def _tanh(x: np.float32) -> np.float32:
    x = SATURATED if x > SATURATED else x
    x = -SATURATED if x < -SATURATED else x
    s = x * x
    above = x * (ONE + s * (P1 + s * (P2 + s * (P3 + s * P4))))
    return above / (ONE + s * (Q1 + s * (Q2 + s * (Q3 + s * Q4))))


@helper
def forward(
    parents: Indices,
    symbols: Indices,
    table: Floats,
    vectors: Floats,
    layer_norm: bool,
    previous: Floats,
    projections: Floats,
    states: Floats,
    memos: Floats,
) -> None:
    """`vectors` is [3, size]: the candidate's recurrent bias, then LayerNorm's gain and shift."""
    size = states.shape[1]
    bias, gain, shift = vectors[0], vectors[1], vectors[2]
    for node in range(len(parents)):
        inputs, state, memo = table[symbols[node]], states[node], memos[node]
        before, projection = previous[parents[node]], projections[parents[node]]
        update, candidate, recurrent = memo[size:], memo[2 * size :], memo[3 * size :]
        candidate_input, candidate_projection = inputs[2 * size :], projection[2 * size :]
        for j in range(2 * size):
            memo[j] = HALF + HALF * _tanh(HALF * (inputs[j] + projection[j]))
        for j in range(size):
            recurrent[j] = candidate_projection[j] + bias[j]
        for j in range(size):
            candidate[j] = _tanh(candidate_input[j] + memo[j] * recurrent[j])
        total = ZERO
        for j in range(size):
            state[j] = candidate[j] + update[j] * (before[j] - candidate[j])
            total += state[j]
        if layer_norm:
            mean, squares = total / f32(size), ZERO
            for j in range(size):
                squares += (state[j] - mean) * (state[j] - mean)
            scale = ONE / np.sqrt(squares / f32(size) + EPSILON)
            for j in range(size):
                state[j] = (state[j] - mean) * scale * gain[j] + shift[j]
            memo[4 * size], memo[4 * size + 1] = mean, scale


@helper
def backward(
    parents: Indices,
    symbols: Indices,
    vectors: Floats,
    layer_norm: bool,
    previous: Floats,
    memos: Floats,
    d_states: Floats,
    d_previous: Floats,
    d_projections: Floats,
    d_table: Floats,
    d_vectors: Floats,
) -> None:
    """Add to `d_table` and `d_vectors`, and spoil `d_states`.

    Overwrites `d_previous` and the gates' part of `d_projections`, which relies on siblings being
    adjacent.
    """
    size = d_states.shape[1]
    gain = vectors[1]
    d_bias, d_gain, d_shift = d_vectors[0], d_vectors[1], d_vectors[2]
    standard, d_gates = np.empty(size, np.float32), np.empty(3 * size, np.float32)
    d_update, d_candidate = d_gates[size:], d_gates[2 * size :]
    for node in range(len(parents)):
        parent, memo, d_state = parents[node], memos[node], d_states[node]
        before = previous[parent]
        update, candidate, recurrent = memo[size:], memo[2 * size :], memo[3 * size :]

        if layer_norm:
            mean, scale = memo[4 * size], memo[4 * size + 1]
            for j in range(size):
                standard[j] = (candidate[j] + update[j] * (before[j] - candidate[j]) - mean) * scale
            for j in range(size):
                d_gain[j] += d_state[j] * standard[j]
                d_shift[j] += d_state[j]
            common, along = ZERO, ZERO
            for j in range(size):
                common += d_state[j] * gain[j]
                along += d_state[j] * gain[j] * standard[j]
            common, along = common / f32(size), along / f32(size)
            for j in range(size):
                d_state[j] = scale * (d_state[j] * gain[j] - common - standard[j] * along)

        for j in range(size):
            d_candidate[j] = d_state[j] * (ONE - update[j]) * (ONE - candidate[j] * candidate[j])
        for j in range(size):
            d_update[j] = d_state[j] * (before[j] - candidate[j]) * update[j] * (ONE - update[j])
        for j in range(size):
            d_gates[j] = d_candidate[j] * recurrent[j] * memo[j] * (ONE - memo[j])
        d_inputs = d_table[symbols[node]]
        for j in range(3 * size):
            d_inputs[j] += d_gates[j]
        for j in range(size):
            d_candidate[j] *= memo[j]
            d_bias[j] += d_candidate[j]

        d_before, d_projection = d_previous[parent], d_projections[parent]
        if node == 0 or parents[node - 1] != parent:
            for j in range(3 * size):
                d_projection[j] = d_gates[j]
            for j in range(size):
                d_before[j] = d_state[j] * update[j]
        else:
            for j in range(3 * size):
                d_projection[j] += d_gates[j]
            for j in range(size):
                d_before[j] += d_state[j] * update[j]
