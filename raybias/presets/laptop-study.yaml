# What the studies train on a laptop. They compare models, so every model gets the same optimizer.
extends: laptop
synthlang:
  val_people: 2 # a study selects nothing on val
  test_people: 138
training:
  steps: 2600 # the default sweep's budget
  log_every: 100
  optimizer: muon
  learning_rate: 2e-3
  weight_decay: 0.5
  embedding_rate_multiple: 0.5
evaluation:
  every: 0
search:
  objective: em_mean
