name: replication
world:
  attributes: 6
  values: 10
  train_size: 5315
agents:
  vocab_size: 10
  message_length: 10
  hidden_size: 128
  embedding_size: 128
training:
  learning_rate: 0.005
  batch_size: 1024
experts:
  count: 60
  epochs: 1000
  entropy_coeff: 0.01
studies:
  ease_supervised:
    role:
    - sender
    - receiver
    mixtures: each
    objective: supervised
    seeds: 1
    epochs: 500
    among:
      first: e00
      last: e29
    initial_weights: shared
  ease_reinforce:
    role:
    - sender
    - receiver
    mixtures: each
    objective:
      use: reinforce
      entropy_coeff: 0.1
    seeds: 1
    epochs: 500
    among:
      first: e00
      last: e29
    initial_weights: shared
  first_pairs:
    role: sender
    among:
      first: e00
      last: e29
    mixtures:
      use: nested
      count: 15
    k: 2
    objective:
    - supervised
    - use: reinforce
      entropy_coeff:
      - 0
      - 0.1
      - 1
    seeds:
    - 2
    epochs: 250
    initial_weights: shared
  new_pairs:
    role: sender
    among:
      first: e30
      last: e59
    mixtures:
      use: nested
      count: 15
    k: 2
    objective:
    - supervised
    - use: reinforce
      entropy_coeff:
      - 0
      - 0.1
      - 1
    seeds:
    - 2
    epochs: 250
    initial_weights: shared
  new_ease:
    role: sender
    among:
      first: e30
      last: e59
    mixtures: each
    objective: supervised
    epochs: 500
    initial_weights: shared
  receivers:
    role: receiver
    among:
      first: e30
      last: e59
    mixtures:
      use: nested
      count: 6
    objective:
    - supervised
    - use: reinforce
      entropy_coeff: 0
    epochs: 1000
    initial_weights: shared
  five_experts:
    role: sender
    among:
      first: e30
      last: e59
    mixtures:
      use: nested
      count: 10
    k: 5
    objective:
    - supervised
    - use: reinforce
      entropy_coeff: 0.1
    seeds:
    - 2
    epochs: 250
    initial_weights: shared
  skewed:
    role: sender
    among:
      first: e30
      last: e59
    mixtures:
      use: skewed
      count: 10
    k: 3
    objective:
    - supervised
    - use: reinforce
      entropy_coeff: 0.1
    seeds:
    - 2
    epochs: 250
    initial_weights: shared
