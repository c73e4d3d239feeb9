# What the studies train on a laptop: about the least training at which AR still recalls a first sentence.
extends: laptop
synthlang:
  people: 120
  languages: 50
  val_people: 2 # a study selects nothing on val
  test_people: 42
training:
  steps: 900 # with many fewer, the first sentence does not stand out
  log_every: 100
  batch_size: 16
evaluation:
  every: 0
search:
  objective: em_mean
