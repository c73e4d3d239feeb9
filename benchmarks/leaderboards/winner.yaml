# Shuffling with dropout and documents first, beside AR, for any small corpus.
extends: laptop-study
training:
  tokens: 430000
search:
  method: grid
  trials: null
  space: {}
  start_with:
    - {recipe.shuffle: true, recipe.dropout: true, recipe.dropout_rate: 0.3, recipe.order: documents_first, recipe.question_share: 0.25}
