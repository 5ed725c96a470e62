# Can a compositional minority win? Each pair has a made-up language with noise and one without,
# and the one without has half of the loss, or less. A probe then tests the imitator's language.
name: minority
extends: small-world
experts:
  count: 0
  sources: {use: synthetic, noise: [0, 0.4], seeds: 5}
studies:
  minority:
    mixtures: {use: nested, count: 5}
    shares: [[0.5, 0.5], [0.6, 0.4], [0.7, 0.3]] # from the lowest topsim up
    objective: [supervised, {use: reinforce, entropy_coeff: 0.1}]
    epochs: 150
    probe: {epochs: 40}
contrasts:
  reinforcement_favours_the_minority: # selection is measured against the shares
    metric: late_selection
    of: {objective: reinforce}
    minus: {objective: supervised}
    where: {top_share: [0.5, 0.4, 0.3]}
    expect: positive
plots:
  selection_by_share: {y: late_selection, x: top_share, color: objective}
  probe_by_share: {y: probe_generalization_object_accuracy, x: top_share, color: objective}
