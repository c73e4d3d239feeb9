# What the studies train on a laptop.
extends: laptop
synthlang:
  people: 120
  languages: 50
  val_people: 2 # a study selects nothing on val
  test_people: 42
recipe:
  question_share: 0.5
training:
  steps: 900 # about the fewest at which AR recalls first sentences
  log_every: 100
  learning_rate: 5e-4
  warmup_steps: 50
  beta1: 0.9
evaluation:
  every: 0
search:
  objective: em_mean
