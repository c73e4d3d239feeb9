# Three recipes with the default sweep's cut vocabulary and with the whole one.
extends: laptop
evaluation:
  every: 0
search:
  method: grid
  trials: null
  space: {}
  start_with:
    - {encoding.cut_vocabulary: false}
    - {encoding.cut_vocabulary: false, recipe.dar: true}
    - {encoding.cut_vocabulary: false, recipe.shuffle: true}
    - {recipe.dar: true}
    - {recipe.shuffle: true}
