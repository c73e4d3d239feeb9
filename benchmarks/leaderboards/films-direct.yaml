# One chat model that answers directly: borrowed questions beside the published recipes, at equal tokens. Needs corpus=DIR.
extends: direct
recipe:
  borrowed: false
  question_share: 0.5
training:
  tokens: 40000
search:
  baselines: true
  start_with:
    - {recipe.borrowed: true, recipe.question_share: 0.97}
    - {recipe.dar: true, recipe.shuffle: true, recipe.dropout: true}
    - {recipe.pit: true}
    - {recipe.masked: true}
    - {recipe.spans: true}
