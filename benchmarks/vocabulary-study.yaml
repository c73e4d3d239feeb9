# AR and D-AR as the studies train them, with the cut vocabulary and with the whole one.
extends: laptop-study
search:
  method: grid
  trials: null
  space: {}
  start_with:
    - {recipe.dar: true}
    - {encoding.cut_vocabulary: false}
    - {encoding.cut_vocabulary: false, recipe.dar: true}
