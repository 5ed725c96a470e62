# After Li and Bowling (2019): does a Sender's language become more compositional when its Receiver
# is replaced every 6,000 steps? An epoch is one step on all 32 objects, and there are 300,000.
name: li-bowling
world: {use: all_combinations, sizes: [8, 4]}
game: {use: discrimination, candidates: 5}
agents:
  vocab_size: 8
  message_length: 2
  hidden_size: 100
  embedding_size: 100
  sender_layer_norm: false
  receiver_layer_norm: false
training: {learning_rate: 0.001}
experts: {count: 0, entropy_coeff: 0.2}
populations:
  plain: &rounds
    size: 1
    first_play: 6000
    rounds: 49
    replace: {who: nobody}
    play: 6000
    seeds: 25
  resets:
    <<: *rounds
    replace: {who: all, roles: receiver}
contrasts:
  resets_raise_topsim:
    metric: topsim
    of: {study: resets}
    minus: {study: plain}
    expect: positive
