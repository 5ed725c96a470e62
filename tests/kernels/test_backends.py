"""The tuned agents against the reference under autograd."""

import sys
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from ray_imitation.game.agents import Receiver, Sender, Shape
from ray_imitation.kernels.adam import LeanAdam
from ray_imitation.kernels.manual import ManualAdam
from ray_imitation.kernels.product import multiply
from ray_imitation.kernels.tuned import TunedReceiver, TunedSender
from ray_imitation.kernels.vectors import HAS_BFLOAT16
from tests.support.trials import expert_job, imitation_job, needs_gpu, trainer_of

needs_bfloat16 = pytest.mark.skipif(not HAS_BFLOAT16, reason="the processor has no AVX-512 BF16")
PAPER = Shape(6, 10, 10, 10, 128, 128, layer_norm=True)
shapes = st.builds(
    Shape,
    attributes=st.integers(1, 4),
    values=st.integers(3, 9),
    vocab_size=st.integers(2, 19),
    message_length=st.integers(1, 6),
    # LayerNorm over two or three units magnifies rounding without bound.
    hidden_size=st.integers(5, 90),
    embedding_size=st.integers(1, 17),
    layer_norm=st.booleans(),
)
row_counts = st.sampled_from([1, 2, 7, 95, 96, 97, 200])
gains = st.sampled_from([1, 1, 40])  # the large one saturates the gates


def pair(plain, fast, shape, gain=1):
    """The reference is in 64 bits, so that only the tuned path's rounding counts."""
    torch.manual_seed(0)
    reference, tuned = plain(shape), fast(shape)
    with torch.no_grad():
        reference.core.cell.weight_ih *= gain
        for weight in reference.core.norm.parameters():
            weight += 0.2 * torch.randn_like(weight)
    tuned.load_state_dict(reference.state_dict())
    return reference.double(), tuned


def one_hots(shape, rows):
    objects = torch.randint(shape.values, (rows, shape.attributes))
    return torch.nn.functional.one_hot(objects, shape.values).flatten(1).float()


def assert_near(actual, expected, name="logits"):
    # Rounding grows with the largest term of a sum, and not with each result.
    tolerance = 2e-4 * max(float(expected.detach().abs().max()), 1e-2)
    torch.testing.assert_close(
        actual.double().cpu(), expected.double(), atol=tolerance, rtol=0, msg=f"{name}: {{}}".format
    )


def assert_same_gradients(tuned, reference):
    for (name, ours), theirs in zip(tuned.named_parameters(), reference.parameters(), strict=True):
        assert_near(ours.grad, theirs.grad, name)


def assert_agree(tuned, logits, reference, expected):
    assert_near(logits, expected)
    direction = torch.randn(expected.shape)
    (logits * direction).sum().backward()
    (expected * direction).sum().backward()
    assert_same_gradients(tuned, reference)


@given(shapes, row_counts, gains, st.integers(1, 3))
@example(PAPER, 195, 1, 3)
def test_a_teacher_forced_sender(shape, rows, gain, experts):
    reference, tuned = pair(Sender, TunedSender, shape, gain)
    objects = one_hots(shape, rows)
    messages = torch.randint(shape.vocab_size, (experts, rows, shape.message_length))
    logits = tuned.follow(objects, messages)
    assert_agree(tuned, logits, reference, reference.follow(objects.double(), messages))


@given(shapes, row_counts, gains)
@example(PAPER, 195, 1)
def test_a_receiver(shape, rows, gain):
    reference, tuned = pair(Receiver, TunedReceiver, shape, gain)
    messages = torch.randint(shape.vocab_size, (rows, shape.message_length))
    expected = reference(messages)
    with torch.no_grad():
        assert_near(tuned(messages), expected)
    assert_agree(tuned, tuned(messages), reference, expected)


@given(shapes, row_counts, gains, st.booleans())
@example(PAPER, 195, 1, True)
def test_a_speaking_sender(shape, rows, gain, samples):
    reference, tuned = pair(Sender, TunedSender, shape, gain)
    objects = one_hots(shape, rows)
    uniforms = torch.rand(rows, shape.message_length) if samples else None
    messages, logits = tuned.speak(objects, uniforms)
    expected_messages, expected = reference.speak(objects.double(), uniforms)
    assert torch.equal(messages, expected_messages)
    with torch.no_grad():
        assert torch.equal(tuned.speak(objects, uniforms)[0], messages)
    assert_agree(tuned, logits, reference, expected)


@given(shapes, row_counts, st.sampled_from([0.5, 1, 5]), st.booleans())
@example(PAPER, 195, 1, False)
def test_a_gumbel_softmax_sender(shape, rows, temperature, straight_through):
    reference, tuned = pair(Sender, TunedSender, shape)
    objects = torch.randn(rows, shape.input_size)  # as feature vectors are
    noise = -(-torch.rand(rows, shape.message_length, shape.vocab_size).log()).log()
    expected = reference.relax(objects.double(), noise.double(), temperature, straight_through)
    with torch.no_grad():
        assert_near(tuned.relax(objects, noise, temperature, straight_through), expected)
    messages = tuned.relax(objects, noise, temperature, straight_through)
    assert_agree(tuned, messages, reference, expected)


@given(shapes, row_counts, gains)
@example(PAPER, 195, 1)
def test_a_receiver_of_vectors_that_need_not_sum_to_one(shape, rows, gain):
    reference, tuned = pair(Receiver, TunedReceiver, shape, gain)
    ours = (torch.rand(rows, shape.message_length, shape.vocab_size) / 3).requires_grad_()
    theirs = ours.detach().double().requires_grad_()
    assert_agree(tuned, tuned(ours), reference, reference(theirs))
    assert_near(ours.grad, theirs.grad, "messages")


@pytest.mark.parametrize("length", [1, 4])
def test_a_receiver_reads_a_message_of_another_length(length):
    reference, tuned = pair(Receiver, TunedReceiver, Shape(2, 4, 5, 3, 16, 8, True))
    messages = torch.randint(5, (30, length))
    assert_agree(tuned, tuned(messages), reference, reference(messages))


@needs_bfloat16
@given(shapes.filter(lambda shape: shape.hidden_size % 2 == 0), row_counts, st.booleans())
@example(PAPER, 195, True)
@example(PAPER, 195, False)
def test_reduced_precision_rounds_as_bfloat16_does_and_no_worse(shape, rows, is_sender):
    plain, fast = (Sender, TunedSender) if is_sender else (Receiver, TunedReceiver)
    reference, tuned = pair(plain, partial(fast, reduced=True), shape)
    objects = one_hots(shape, rows)
    messages = torch.randint(shape.vocab_size, (2, rows, shape.message_length))
    if is_sender:
        both = [tuned.follow(objects, messages), reference.follow(objects.double(), messages)]
    else:
        both = [tuned(messages[0]), reference(messages[0])]
    direction = torch.randn(both[0].shape)
    sum((logits * direction).sum() for logits in both).backward()
    gradients = [torch.cat([w.grad.flatten() for w in a.parameters()]) for a in (tuned, reference)]
    for ours, exact in (both, gradients):
        # bfloat16 keeps 8 bits, so each operand is off by up to 0.4%.
        assert 1e-5 < (ours - exact).norm() / exact.norm() < 0.02


@needs_bfloat16
def test_a_trial_that_asks_for_reduced_precision_gets_it():
    full, reduced = (expert_job(training={"precision": each}) for each in ("full", "reduced"))
    assert full.spec.id != reduced.spec.id
    losses = [float(trainer_of(job, "cpu").loss(slice(1)).detach()) for job in (full, reduced)]
    assert losses[0] != losses[1] == pytest.approx(losses[0], rel=0.01)


def test_two_graphs_at_once_do_not_share_memory():
    reference, tuned = pair(Receiver, TunedReceiver, Shape(2, 4, 5, 3, 16, 8, True))
    first, second = torch.randint(5, (2, 30, 3))
    logits = [agent(first) * agent(second) for agent in (tuned, reference)]
    assert_agree(tuned, logits[0], reference, logits[1])


def test_tuned_weights_load_into_the_reference():
    for plain, fast in ((Sender, TunedSender), (Receiver, TunedReceiver)):
        reference, tuned = plain(PAPER), fast(PAPER)
        reference.load_state_dict(tuned.state_dict(), strict=True)
        torch.testing.assert_close(reference.state_dict(), tuned.state_dict())


@pytest.mark.parametrize("symbol", [-1, 10])
def test_a_symbol_outside_the_vocabulary_is_refused(symbol):
    with pytest.raises(IndexError, match="0 to 9"):
        TunedReceiver(PAPER)(torch.full((1, 10), symbol))


@given(st.integers(1, 20), st.integers(1, 40), st.integers(1, 150), st.booleans())
def test_the_product_equals_numpys(rows, depth, columns, accumulate):
    random = np.random.default_rng(0)
    a, b, c = (
        random.normal(size=shape).astype(np.float32)
        for shape in ((rows, depth), (depth, columns), (rows, columns))
    )
    expected = a.astype(float) @ b + c * accumulate
    multiply(a, b, c, accumulate, b)
    np.testing.assert_allclose(c, expected, atol=1e-4)


@pytest.mark.parametrize("adam", [LeanAdam, ManualAdam])
def test_our_adam_steps_as_pytorchs_does(adam):
    torch.manual_seed(0)
    ours = [torch.randn(shape, requires_grad=True) for shape in ((3, 37), (5,))]
    theirs = [weight.detach().double().requires_grad_() for weight in ours]
    pairs = ((ours, adam(ours, 0.05)), (theirs, torch.optim.Adam(theirs, 0.05)))
    for _ in range(20):
        for weights, optimizer in pairs:
            for weight in weights:
                weight.grad = torch.zeros_like(weight) if weight.grad is None else weight.grad
                weight.grad.copy_(weight.detach().cos())
            optimizer.step()
    torch.testing.assert_close(ours, [weight.float() for weight in theirs])


@pytest.mark.parametrize(
    ("backends", "devices"),
    [
        (("reference", "tuned"), ("cpu", "cpu")),
        (("tuned", "reference"), ("cpu", "cpu")),
        *(
            pytest.param((backend, backend), devices, marks=needs_gpu)
            for backend in ("tuned", "reference")
            for devices in (("cpu", "cuda"), ("cuda", "cpu"))
        ),
    ],
    ids="_to_".join,
)
def test_a_checkpoint_goes_on_under_another_back_end_or_device(backends, devices):
    first, second = (
        trainer_of(imitation_job({"objective": "supervised"}, 3, backend), device)
        for backend, device in zip(backends, devices, strict=True)
    )
    first.advance()
    second.restore(*first.state())
    for training in (first, second):
        training.advance()
    torch.testing.assert_close(second.weights(), first.weights(), atol=1e-4, rtol=0)


TRAIN_AND_HASH = """
import hashlib, safetensors.torch
from ray_imitation.execution.protocol import Job
from tests.support.trials import trainer_of
from ray_imitation.spec.grid import load_sweep

training = trainer_of(Job(load_sweep("quick").expert_sets[0].expert_specs()[0], ()), "cpu")
for _ in range(3):
    training.advance()
print(hashlib.sha256(safetensors.torch.save(training.weights())).hexdigest())
"""


def test_fresh_and_cached_kernels_train_the_same_weights(launcher):
    cache = launcher.folder / "cache"
    fresh, cached = (
        launcher.spawn(sys.executable, "-c", TRAIN_AND_HASH, NUMBA_CACHE_DIR=str(cache)).wait()
        for _ in range(2)
    )
    assert list(cache.rglob("*.nbc"))
    assert fresh.stdout == cached.stdout
