# Does a population's language improve when newcomers imitate? Three pairs play for 200 epochs.
# Then, in each of nine rounds, something changes and all play for 40 more.
name: population
extends: small-world
experts: {count: 0}
populations:
  plain: &rounds # nothing changes
    size: 3
    first_play: 200
    rounds: 9
    replace: {who: nobody}
    warm_up: 10 # for new Receivers, where there are any
    play: 40
    seeds: 3
  new_receivers:
    <<: *rounds
    replace: {who: oldest, roles: receiver}
  newcomers: # a new pair, whose Sender first imitates all the Senders
    <<: *rounds
    replace: {who: oldest, roles: both}
    imitate: {teachers: all, objective: [supervised, {use: reinforce, entropy_coeff: 0.1}], epochs: 30}
  best_teacher:
    <<: *rounds
    replace: {who: oldest, roles: both}
    imitate: {teachers: best, objective: supervised, epochs: 30}
contrasts:
  reinforcement_beats_plain_play: &held_out
    metric: generalization_object_accuracy
    of: {study: newcomers, objective: reinforce}
    minus: {study: plain}
    expect: positive
  supervision_beats_plain_play:
    <<: *held_out
    of: {study: newcomers, objective: supervised}
  best_teacher_beats_plain_play:
    <<: *held_out
    of: {study: best_teacher}
  imitation_beats_new_receivers:
    <<: *held_out
    of: {study: newcomers, objective: supervised}
    minus: {study: new_receivers}
  reinforcement_beats_supervision: # the paper's proposal
    <<: *held_out
    minus: {study: newcomers, objective: supervised}
