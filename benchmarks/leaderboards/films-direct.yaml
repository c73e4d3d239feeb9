# One chat model that answers directly: written questions beside the published recipes, at equal tokens. Needs corpus=DIR.
extends: direct
recipe:
  written: false
search:
  baselines: true
  start_with:
    - {recipe.written: true}
    - {recipe.dar: true, recipe.shuffle: true, recipe.dropout: true}
    - {recipe.pit: true}
    - {recipe.masked: true}
    - {recipe.spans: true}
