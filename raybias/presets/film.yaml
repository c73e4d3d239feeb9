# The first table of Saito et al. 2025, on a few hundred short documents and two CPU cores. Needs corpus=DIR.
extends: laptop
synthlang: null
recipe:
  question_share: 0.6
training:
  corpus_multiple: 100
  batch_size: 16
  loss_mean: samples
tuned:
  training:
    embedding_rate_multiple: 4
evaluation:
  every: 0
search:
  method: grid
  trials: null
  objective: em_later
  space: {}
  start_with:
    - {recipe.dar: true, recipe.shuffle: true}
    - {recipe.dar: true, recipe.noise_ratio: 0.05, recipe.fragments: true}
    - {recipe.dar: true, recipe.shuffle: true, recipe.dropout: true}
    - {recipe.dar: true}
