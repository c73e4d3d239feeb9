# Teaches one small chat model to answer directly, from questions that are written on every sentence. Needs corpus=DIR.
model: HuggingFaceTB/SmolLM2-135M-Instruct
synthlang: null
encoding:
  chat_template: false # its system prompt would count as most of the budget
  cut_vocabulary: true
  start_token: true
recipe:
  written: true
training:
  corpus_multiple: 12
  batch_size: 12
  learning_rate: 3e-4
  warmup_steps: 10
  beta2: 0.95
  precision: fp32
resources:
  cpus_per_worker: null
search:
  method: grid
  baselines: false
  objective: em_later
  space: {}
