# Do Transformer agents, written as a plug-in, invent a language as compositional as GRUs do?
name: transformer
extends: small-world
agents: {use: [gru, "transformer_agents:transformer"]}
channel: gumbel_softmax
training: {learning_rate: 0.003}
experts: {count: 4, epochs: 300}
contrasts:
  transformers_change_topsim:
    metric: topsim
    of: {agent: "transformer_agents:transformer"}
    minus: {agent: gru}
