# The paper's question in a discrimination game: does reinforcement select the more compositional
# of two experts more than supervision does?
name: discrimination
extends: small-world
game: {use: discrimination, candidates: 32}
experts: {count: 16, epochs: 200, entropy_coeff: 0.01}
studies:
  pairs:
    mixtures: {use: nested, count: 6}
    objective: [supervised, {use: reinforce, entropy_coeff: 0.1}]
    epochs: 150
contrasts:
  reinforcement_selects:
    metric: late_selection
    of: {objective: reinforce}
    minus: {objective: supervised}
    expect: positive
