# Does selection last? Each generation imitates the Senders of the one before.
name: generations
extends: small-world
studies:
  first:
    mixtures: {use: nested, count: 4} # four Senders for each objective
    objective: [supervised, reinforce]
    epochs: 200
  later:
    experts_from: first # each objective keeps to its own lineage
    generations: 3
    mixtures: {use: random, count: 4}
    objective: [supervised, reinforce]
    epochs: 200
