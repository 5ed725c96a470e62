name: confirmation
experts:
  count: 60
  first_seed: 60
studies:
  pairs:
    role: sender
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
    seeds: 1
    initial_weights: own
    epochs: 250
  ease:
    role: sender
    mixtures: each
    objective: supervised
    seeds: 1
    initial_weights: own
    epochs: 500
  free_running:
    role: sender
    mixtures:
      use: nested
      count: 15
    k: 2
    objective:
    - supervised
    - use: reinforce
      entropy_coeff: 0.1
    seeds: 1
    initial_weights: own
    epochs: 250
    teacher_forcing: false
contrasts:
  selection_without_teacher_forcing:
    metric: late_selection
    of:
      objective: reinforce
    minus:
      objective: supervised
    where:
      study: free_running
    expect: positive
