# The part of `paper` that two cores can do, in order of importance. `paper` reuses every trial.
name: paper-core
extends: paper
studies:
  nested_mixtures: {k: 2}
  sender_selection:
    k: 2
    objective: [supervised, {use: reinforce, entropy_coeff: [0, 0.1]}]
    seeds: 1
  ease_supervised: {seeds: 1}
  larger_mixtures:
    role: sender
    mixtures: {use: nested, count: 3}
    k: [3, 4, 5]
    objective: [supervised, {use: reinforce, entropy_coeff: 0.1}]
    seeds: 1
    epochs: 250
  receiver_selection:
    k: 2
    objective: [supervised, {use: reinforce, entropy_coeff: 0}]
    seeds: 1
  skewed_mixtures: null
  ease_reinforce: null
