# Teaches a tiny model to recite the passage that a question is about; a reader then answers from it. Needs corpus=DIR.
extends: laptop
synthlang: null
encoding:
  titles: stored
  max_tokens: 1024 # a title cannot lead to one piece of a document
recipe:
  recite: true
  opening_share: 0.5
  question_share: 0.05
training:
  corpus_multiple: 44 # with less, a slip ends some long documents early
  optimizer: muon
  learning_rate: 2e-3
  weight_decay: 0
  embedding_rate_multiple: 4
evaluation:
  every: 0
resources:
  cpus_per_worker: null
search:
  method: grid
  trials: null
  baselines: false
  objective: partial_overall
  space: {}
  start_with: []
