name: ren
world:
  use: all_combinations
  sizes:
  - 8
  - 8
game:
  use: discrimination
  candidates: 15
agents:
  vocab_size: 8
  message_length: 2
  hidden_size: 128
  embedding_size: 128
  sender_layer_norm: false
  receiver_layer_norm: false
training:
  learning_rate: 0.001
experts:
  count: 0
  entropy_coeff: 0.2
populations:
  plain:
    size: 1
    first_play: 3000
    rounds: 79
    replace:
      who: nobody
    play: 3000
    seeds: 3
  iterated:
    size: 1
    first_play: 3000
    rounds: 79
    replace:
      who: all
      roles: both
    play: 2800
    seeds: 3
    imitate:
      teachers: predecessor
      objective: supervised
      epochs: 1200
    warm_up: 200
contrasts:
  iterating_raises_topsim:
    metric: topsim
    of:
      study: iterated
    minus:
      study: plain
    expect: positive
