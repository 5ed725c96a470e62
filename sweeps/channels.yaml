# Do experts invent a better language with Gumbel-softmax than with REINFORCE?
name: channels
extends: small-world
channel: [reinforce, gumbel_softmax]
experts: {count: 6}
contrasts:
  gumbel_softmax_raises_topsim: &channels
    metric: topsim
    of: {channel: gumbel_softmax}
    minus: {channel: reinforce}
    expect: positive
  gumbel_softmax_generalizes:
    <<: *channels
    metric: generalization_object_accuracy
