extends: laptop-study
synthlang:
  people: 70
  facts: 20
  test_people: 26
training:
  tokens: 1100000
  batch_size: 8
search:
  method: grid
  trials: null
  space: {}
  start_with:
    - {recipe.shuffle: true, recipe.dropout: true, recipe.dropout_rate: 0.3, recipe.order: documents_first, recipe.question_share: 0.25}
    - {recipe.shuffle: true}
    - {recipe.dar: true, recipe.shuffle: true, recipe.dropout: true}
