# Past five experts, and with an imitator of twice their size.
name: large-k
extends: small-world
studies:
  many_experts:
    mixtures: even
    k: [2, 6, 12]
    agents: {hidden_size: [64, 128]} # the imitators' only
    objective: [supervised, reinforce]
    epochs: 200
