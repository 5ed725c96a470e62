# After Ren et al. (2020): does a language become compositional when each new pair of agents first
# imitates the last pair? An epoch is one step on all 64 objects, and there are 80 generations.
name: ren
extends: li-bowling
world: {sizes: [8, 8]}
game: {candidates: 15}
agents: {hidden_size: 128, embedding_size: 128}
populations:
  resets: null
  plain: &generations
    size: 1
    first_play: 3000
    rounds: 79
    replace: {who: nobody}
    play: 3000
    seeds: 3
  iterated:
    <<: *generations
    replace: {who: all, roles: both}
    imitate: {teachers: predecessor, objective: supervised, epochs: 1200}
    warm_up: 200
    play: 2800
contrasts:
  resets_raise_topsim: null
  iterating_raises_topsim:
    metric: topsim
    of: {study: iterated}
    minus: {study: plain}
    expect: positive
