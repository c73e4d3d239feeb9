# Compares recipes on a few hundred short documents, at equal tokens, on two CPU cores. Needs corpus=DIR.
extends: laptop
synthlang: null
recipe:
  question_share: 0.25
training:
  tokens: 1200000
  batch_size: 12
  learning_rate: 1e-3
  warmup_steps: 50
  beta1: 0.9
evaluation:
  every: 0
search:
  method: grid
  trials: null
  objective: f1_later
  space: {}
  start_with:
    - {recipe.quiz: true}
    - {recipe.dar: true, recipe.shuffle: true, recipe.dropout: true}
