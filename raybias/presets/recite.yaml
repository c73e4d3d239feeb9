# Teaches a tiny model to recite the passage that a question is about; a reader then answers from it. Needs corpus=DIR.
extends: laptop
synthlang: null
recipe:
  recite: true
  opening_share: 0.82
  question_share: 0.05
training:
  corpus_multiple: 32
  batch_size: 24
  optimizer: muon
  learning_rate: 2e-3
  warmup_steps: 30
  weight_decay: 0
evaluation:
  every: 0
resources:
  cpus_per_worker: null
search:
  method: grid
  trials: null
  baselines: false
  objective: f1_overall
  space: {}
  start_with: []
