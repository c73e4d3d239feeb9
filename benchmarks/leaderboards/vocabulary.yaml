# Three recipes with the default sweep's cut vocabulary and with the whole one.
extends: laptop
synthlang:
  val_people: 2 # nothing is chosen here
  test_people: 62
evaluation:
  every: 0
search:
  method: grid
  trials: null
  space: {}
  start_with:
    - {encoding.cut_vocabulary: false}
    - {encoding.cut_vocabulary: false, recipe.dar: true}
    - {encoding.cut_vocabulary: false, recipe.shuffle: true, recipe.order: documents_first}
    - {recipe.dar: true}
    - {recipe.shuffle: true, recipe.order: documents_first}
    - {recipe.custom: "benchmarks/recipes.py:CorpusWords"}
