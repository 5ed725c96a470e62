name: released
extends: smoke
agents: {hidden_size: 8, embedding_size: 8}
experts:
  count: 4
  sources: {use: synthetic, noise: 0.3}
studies:
  ease: {initial_weights: shared}
  selection:
    initial_weights: shared
    mixtures: {use: nested, count: 2}
    objective: [supervised, {use: reinforce, entropy_coeff: 0.1, reward: [symbol, message]}]
  later:
    initial_weights: shared
    experts_from: ease
    training: {batch_size: 48}
    objective: supervised
    epochs: 20
