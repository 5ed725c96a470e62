# Made-up languages, from perfectly compositional to mostly random. No expert is trained.
name: synthetic-ladder
extends: small-world
experts:
  count: 0
  sources:
    use: synthetic
    noise: [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7] # the share of messages that are random
studies:
  ladder:
    mixtures: {use: nested, count: 4} # pairs, from the furthest apart to the closest
    k: 2
    objective: [supervised, reinforce, expected_reward]
    epochs: 200
