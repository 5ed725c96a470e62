# One pair over ten rounds of 100 epochs of play. Does it help to start agents anew?
name: iterated-learning
extends: small-world
experts: {count: 0}
populations:
  plain: &rounds
    size: 1
    first_play: 100
    rounds: 9
    replace: {who: nobody}
    play: 100
    seeds: 5
  resets: # after Li and Bowling (2019): a new Receiver each round
    <<: *rounds
    replace: {who: all, roles: receiver}
  iterated: # after Ren et al. (2020): a new pair, whose Sender briefly sees part of the old language
    <<: *rounds
    replace: {who: all, roles: both}
    imitate: {teachers: predecessor, objective: supervised, epochs: 10, share: 0.8}
    warm_up: 10
contrasts:
  iterating_raises_topsim: &iterated
    metric: topsim
    of: {study: iterated}
    minus: {study: plain}
    expect: positive
  iterating_generalizes:
    <<: *iterated
    metric: generalization_object_accuracy
  resets_generalize:
    <<: *iterated
    metric: generalization_object_accuracy
    of: {study: resets}
  iterating_beats_resets:
    <<: *iterated
    metric: generalization_object_accuracy
    minus: {study: resets}
