# Every part of a sweep in about two minutes. It trains too briefly for its scores to mean anything.
extends: laptop
synthlang:
  people: 40
  val_people: 10
  test_people: 10
training:
  steps: 60
  warmup_steps: 5
  log_every: 10
evaluation:
  every: 30
search:
  confirm: false
  trials: 6
  start_with:
    - {recipe.dar: true, recipe.shuffle: true, recipe.dropout: true}
