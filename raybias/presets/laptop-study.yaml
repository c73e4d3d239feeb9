# What the studies train on a laptop. They compare models, so every model gets the same optimizer.
extends: laptop
synthlang:
  val_people: 2 # a study selects nothing on val
  test_people: 146
training:
  steps: 1900 # the default sweep's budget
  log_every: 100
  optimizer: muon
  learning_rate: 1.5e-3
  weight_decay: 1.0
evaluation:
  every: 0
search:
  objective: em_mean
