# Agents talk about images of handwritten digits. Do more candidates in training make them better
# at telling unseen images apart?
name: digits
world: {use: "digits_world:digits"} # 1,297 images for training, and 500 held out
game: {use: discrimination, candidates: [2, 64], test_candidates: 10}
channel: {use: gumbel_softmax, straight_through: true}
agents: {vocab_size: 10, message_length: 4, hidden_size: 48, embedding_size: 48}
training: {learning_rate: 0.003, batch_size: 64, shuffle: true}
experts: {count: 5, epochs: 40, evaluate_every: 5}
contrasts:
  more_candidates_generalize: &candidates
    metric: generalization_object_accuracy
    of: {candidates: 64}
    minus: {candidates: 2}
    expect: positive
  more_candidates_and_topsim:
    <<: *candidates
    metric: topsim
    expect: null
