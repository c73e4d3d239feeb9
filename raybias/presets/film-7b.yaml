# The comparison of the preset `film`, at the scale of Saito et al. 2025. Needs corpus=DIR.
extends: wiki2023
recipe:
  question_share: 0.25
training:
  tokens: 40000000
  loss_mean: samples # or the recipes that train on short answers would hardly count them
search:
  objective: f1_later
  space: {}
  start_with:
    - {recipe.recite: true, recipe.question_share: 0.05}
    - {recipe.written: true}
    - {recipe.borrowed: true, recipe.question_share: 0.97}
    - {recipe.quiz: true}
    - {recipe.dar: true, recipe.shuffle: true, recipe.dropout: true}
    - {recipe.dar: true, recipe.noise_ratio: 0.05, recipe.fragments: true}
