# Does reinforcement select the shorter language? Each pair has a made-up language of 4 symbols a
# message and one of 8. Both spell every attribute, the longer one twice, so their topsims are close.
name: length
extends: small-world
agents: {end_symbol: true, message_length: 9}
experts:
  count: 0
  sources: {use: synthetic, length: [4, 8], seeds: 6}
studies:
  short_and_long:
    rank_by: mean_length # so a negative selection favours the shorter language
    mixtures: {use: nested, count: 6}
    objective: [supervised, {use: reinforce, entropy_coeff: 0.1}]
    epochs: 150
contrasts:
  reinforcement_selects_the_shorter:
    metric: late_selection
    of: {objective: reinforce}
    minus: {objective: supervised}
    expect: negative
