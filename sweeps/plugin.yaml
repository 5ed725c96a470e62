# An objective, a measure and a mixture rule from example_plugin.py, which lies beside this file.
name: plugin
extends: small-world
measures:
  repetition: example_plugin:repetition
studies:
  soft_targets:
    mixtures: {use: example_plugin:against_the_best, count: 3}
    objective:
      - supervised
      - {use: example_plugin:generalized_cross_entropy, q: [0.5, 1]}
    epochs: 200
