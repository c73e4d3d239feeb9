# What the studies train on a laptop: near the least at which plain training still recalls a first sentence.
extends: laptop
synthlang:
  people: 120
  languages: 50
  val_people: 2 # a study chooses nothing
  test_people: 42
training:
  steps: 900 # at 700 the first sentence no longer stands out
  log_every: 100
  batch_size: 16
evaluation:
  every: 0
search:
  objective: em_mean
