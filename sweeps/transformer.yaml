# Do Transformer agents, written as a plug-in, invent a language as compositional as GRUs do?
name: transformer
extends: small-world
agents: {use: [gru, "transformer_agents:transformer"]}
channel: gumbel_softmax
experts: {count: 3, epochs: 150}
contrasts:
  transformers_change_topsim:
    metric: topsim
    of: {agent: "transformer_agents:transformer"}
    minus: {agent: gru}
