"""Objectives against exact expectations, on cases small enough to enumerate."""

import itertools

import numpy as np
import pytest
import torch
from torch.distributions import Categorical
from torch.nn import functional

from ray_imitation.game.objectives import Batch, Policy, expected_reward, reinforce, supervised
from tests.support.trials import expert_job, imitation_job, trainer_of

TARGETS = torch.tensor([[[2, 0]], [[1, 1]]])  # two experts, one object, two positions


@pytest.fixture
def logits():
    generator = torch.Generator().manual_seed(0)
    return torch.randn(2, 1, 2, 3, dtype=torch.float64, generator=generator).requires_grad_()


def batch_of(logits, uniforms=None, targets=TARGETS):
    baselines = torch.tensor([0.3, 0.8], dtype=logits.dtype)
    return Batch(logits, targets, lambda *_: uniforms, lambda name, value: baselines)


def gradient(loss, logits):
    return torch.autograd.grad(loss, logits)[0]


def exact_loss(logits, entropy_coeff):
    hit = (logits.softmax(-1) * functional.one_hot(TARGETS, 3)).sum(-1)
    return -hit.mean() - entropy_coeff * Categorical(logits=logits).entropy().mean()


def uniforms_that_draw(symbols, probabilities):
    middles = probabilities.cumsum(-1) - probabilities / 2
    return middles.gather(-1, symbols[..., None])[..., 0]


def test_supervised_is_cross_entropy(logits):
    expected = functional.cross_entropy(logits.reshape(-1, 3), TARGETS.flatten())
    torch.testing.assert_close(supervised(batch_of(logits)), expected)


def test_expected_reward_is_the_exact_expectation(logits):
    loss = expected_reward(batch_of(logits), entropy_coeff=0.2)
    torch.testing.assert_close(loss, exact_loss(logits, 0.2))


@pytest.mark.parametrize("reward", ["symbol", "message"])
@pytest.mark.parametrize("entropy_coeff", [0, 0.5])
def test_reinforce_over_all_samples_gives_the_exact_gradient(logits, reward, entropy_coeff):
    probabilities, mean = logits.detach().softmax(-1), 0
    for outcome in itertools.product(range(3), repeat=4):
        symbols = torch.tensor(outcome).view(2, 1, 2)
        batch = batch_of(logits, uniforms_that_draw(symbols, probabilities))
        loss = reinforce(batch, entropy_coeff=entropy_coeff, reward=reward)
        mean += probabilities.gather(-1, symbols[..., None]).prod() * gradient(loss, logits)
    torch.testing.assert_close(mean, gradient(exact_loss(logits, entropy_coeff), logits))


def test_the_sampled_gradient_averages_to_the_exact_one(logits):
    copies = 200_000
    uniforms = torch.rand(2, copies, 2, generator=torch.Generator().manual_seed(0))
    batch = batch_of(logits.expand(2, copies, 2, 3), uniforms, TARGETS.expand(2, copies, 2))
    sampled, exact = gradient(reinforce(batch), logits), gradient(exact_loss(logits, 0), logits)
    # One sample's gradient is at most 1/4, so this is five standard errors or more.
    torch.testing.assert_close(sampled, exact, atol=1.25 / copies**0.5, rtol=0)


@pytest.mark.parametrize(("reward", "expected"), [("symbol", 0.2), ("message", 0.4)])
def test_reinforce_by_hand(reward, expected):
    # Each symbol has probability 1/3. Advantages: 0.7, -0.3 for one expert; 0.2, 0.2 for the other.
    even = torch.zeros(2, 1, 2, 3)
    batch = batch_of(even, torch.tensor([[[0.9, 0.9]], [[0.5, 0.5]]]))
    assert float(reinforce(batch, reward=reward)) == pytest.approx(expected * np.log(3))


def test_a_draw_inverts_the_cumulative_distribution():
    policy = Policy(torch.tensor([0.2, 0.5, 0.3]).log().expand(6, 3))
    uniforms = torch.tensor([0, 0.19, 0.21, 0.69, 0.71, 0.9999999])
    assert policy.draw(uniforms).tolist() == [0, 0, 1, 1, 2, 2]


def test_a_baseline_is_each_experts_mean_over_earlier_batches():
    training = trainer_of(imitation_job({}), "cpu")
    batch = Batch(torch.zeros(2, 1, 2, 3), TARGETS, None, training.running_mean)
    rewards = ([[[1, 0]], [[1, 1]]], [[[0, 0]], [[0, 1]]], [[[1, 1]], [[1, 1]]])
    seen = [batch.baseline(torch.tensor(each).float()).flatten().tolist() for each in rewards]
    assert seen == [[0, 0], [0.5, 1], [0.25, 0.75]]


def test_the_experts_loss_is_the_methods():
    training = trainer_of(expert_job("reference", experts={"entropy_coeff": 0.3}), "cpu")
    sender, receiver = training.agents["sender"], training.agents["receiver"]
    uniforms = torch.rand(48, 4, generator=torch.Generator().manual_seed(1))
    training.uniforms = lambda *shape: uniforms
    training.running_mean("loss", torch.tensor(1.25))

    messages, logits = sender.speak(training.objects.inputs, uniforms)
    guesses, speech = receiver(messages).transpose(1, 2), Categorical(logits=logits)
    cost = functional.cross_entropy(guesses, training.objects.attributes, reduction="none").mean(1)
    policy_loss = (cost.detach() - 1.25) * speech.log_prob(messages).sum(1)
    expected = (cost + policy_loss).mean() - 0.3 * speech.entropy().mean()

    weights = list(training.agents.parameters())
    torch.testing.assert_close(
        torch.autograd.grad(training.loss(slice(None)), weights),
        torch.autograd.grad(expected, weights),
    )
