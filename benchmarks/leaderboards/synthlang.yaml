extends: laptop-study
training:
  tokens: 430000
search:
  method: grid
  trials: null
  space: {}
  start_with:
    - {recipe.shuffle: true, recipe.dropout: true, recipe.dropout_rate: 0.3, recipe.order: documents_first, recipe.question_share: 0.25}
    - {recipe.shuffle: true}
    - {recipe.standalone: true, recipe.rewrite: true}
    - {recipe.custom: "examples/recipes.py:Windows(size=2)"}
    - {recipe.custom: "benchmarks/recipes.py:CorpusWords"}
    - {recipe.custom: "benchmarks/recipes.py:Masked"}
    - {recipe.custom: "benchmarks/recipes.py:OwnWords"}
    - {recipe.custom: "benchmarks/recipes.py:RandomStart"}
    - {recipe.custom: "benchmarks/recipes.py:Scheduled(start=0, end=0.4)"}
