# Recitation beside the published recipes, at equal tokens. Needs corpus=DIR.
extends: recite
recipe:
  recite: false
  question_share: 0.25
search:
  baselines: true
  start_with:
    - {recipe.recite: true, recipe.question_share: 0.05}
    - {recipe.dar: true, recipe.shuffle: true, recipe.dropout: true}
    - {recipe.pit: true}
    - {recipe.masked: true}
    - {recipe.spans: true}
