# The default sweep's winner beside AR, at that sweep's size and with the winner's share of questions.
extends: laptop
export: false
recipe:
  question_share: 0.25
evaluation:
  every: 0
search:
  method: grid
  trials: null
  space: {}
  start_with:
    - {recipe.shuffle: true, recipe.dropout: true, recipe.dropout_rate: 0.3, recipe.order: documents_first}
