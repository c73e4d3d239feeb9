# Teaches one small chat model to answer directly, from the training questions, asked again of every document. Needs corpus=DIR.
model: HuggingFaceTB/SmolLM2-135M-Instruct
synthlang: null
encoding:
  chat_template: false # its system prompt would count as most of the budget
  cut_vocabulary: true
  start_token: true
recipe:
  borrowed: true
training:
  corpus_multiple: 20
  batch_size: 6
  loss_mean: tokens # or long answers, such as dates and lists, are learned last
  frozen_layers: 0.5
  learning_rate: 6e-4
  warmup_steps: 5
  beta1: 0.7
  beta2: 0.95
  precision: mixed
resources:
  cpus_per_worker: null
search:
  method: grid
  baselines: false
  objective: exact_later
  space: {}
