# Is compositionality selected, or any easy trait? Hold one nearly constant and vary the other.
name: matched-control
extends: small-world
experts:
  count: 0
  sources: {use: synthetic, noise: [0.2, 0.3, 0.4, 0.5], unevenness: [0, 0.3, 0.6], seeds: 2}
studies:
  topsim_varies:
    rank_by: topsim
    mixtures: {use: matched, close_in: symbol_entropy, tolerance: 0.05}
    objective: [supervised, reinforce]
    epochs: 200
  evenness_varies:
    rank_by: symbol_entropy # so a negative selection favours the uneven language
    mixtures: {use: matched, close_in: topsim, tolerance: 0.02}
    objective: [supervised, reinforce]
    epochs: 200
  topsim_varies_at_equal_position_entropy: # the mean, over positions, of the entropy at each
    rank_by: topsim
    mixtures: {use: matched, close_in: position_entropy, tolerance: 0.05, count: 4}
    objective: [supervised, reinforce]
    epochs: 200
  position_entropy_varies:
    rank_by: position_entropy
    mixtures: {use: matched, close_in: topsim, tolerance: 0.02, count: 4}
    objective: [supervised, reinforce]
    epochs: 200
