# Whether another learning rate would change SynthLang's order. Read val: this seed is on no leaderboard.
extends: laptop-study
seed: 100
synthlang:
  val_people: 42
  test_people: 2
training:
  tokens: 430000
search:
  method: grid
  trials: null
  space: {}
  start_with:
    - {training.learning_rate: 2.5e-4}
    - {training.learning_rate: 2.5e-4, recipe.dar: true}
    - {training.learning_rate: 2.5e-4, recipe.shuffle: true}
    - {training.learning_rate: 2.5e-4, recipe.shuffle: true, recipe.dropout: true, recipe.dropout_rate: 0.3, recipe.order: documents_first, recipe.question_share: 0.25}
    - {training.learning_rate: 5e-4, recipe.dar: true}
    - {training.learning_rate: 5e-4, recipe.shuffle: true}
    - {training.learning_rate: 5e-4, recipe.shuffle: true, recipe.dropout: true, recipe.dropout_rate: 0.3, recipe.order: documents_first, recipe.question_share: 0.25}
    - {training.learning_rate: 1e-3}
    - {training.learning_rate: 1e-3, recipe.dar: true}
    - {training.learning_rate: 1e-3, recipe.shuffle: true}
    - {training.learning_rate: 1e-3, recipe.shuffle: true, recipe.dropout: true, recipe.dropout_rate: 0.3, recipe.order: documents_first, recipe.question_share: 0.25}
