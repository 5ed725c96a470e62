# The paper's main comparison at its own size, in minutes: ten pairs of shipped experts, no two of
# which share an expert. Which expert wins is settled early, so 40 epochs are enough.
name: demo
experts: {sources: shipped}
studies:
  pairs:
    role: sender
    mixtures: {use: nested, count: 10}
    k: 2
    objective: [supervised, {use: reinforce, entropy_coeff: 0.1}]
    epochs: 40
    evaluate_every: 4
    topsim_sample: 0
