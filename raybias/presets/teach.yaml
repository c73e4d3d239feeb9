# What `raybias teach` trains on a CPU: a chat model that recites the sentence which a question is about, then answers.
model: HuggingFaceTB/SmolLM2-135M-Instruct
synthlang: null
retrieval: true
recipe:
  recite: true
  recite_unit: sentence
  recite_keyword: true
  reader: null
  chat: true
  chat_share: 0.2
  chat_weight: 4
  decline_share: 0.08
  question_share: 0.42
training: # `teach` sets the steps from the number of sentences
  batch_size: 10
  learning_rate: 6e-4 # a higher one memorizes faster, and forgets more general knowledge
  warmup_steps: 10
  beta1: 0.7 # with small batches, it learns more from each token
  beta2: 0.95
  frozen_layers: 0.6 # they keep the model's grasp of other wordings
  precision: mixed
  log_every: 5
  checkpoint_every: 100
evaluation:
  batch_size: 128
resources:
  cpus_per_worker: null
search:
  confirm: false
  trials: 1
  baselines: false
  objective: partial_overall
  start_with: [{}]
  space:
    training.learning_rate: {low: 2e-4, high: 2e-3, log: true}
    recipe.question_share: [0.3, 0.42, 0.6]
    training.frozen_layers: [0.4, 0.6]
