# Teaches a tiny model to recite the passage that a question is about; a reader then answers from it. Needs corpus=DIR.
extends: laptop
synthlang: null
recipe:
  recite: true
  opening_share: 0.75
  question_share: 0.05
training:
  corpus_multiple: 100 # half is enough for 100 short documents, but not for 300
  batch_size: 16
  learning_rate: 1e-3
  warmup_steps: 30
  weight_decay: 0
evaluation:
  every: 0
search:
  method: grid
  trials: null
  baselines: false
  objective: f1_overall
  space: {}
  start_with: []
