# The SynthLang experiment of Saito et al. 2025, with its settings, for several GPUs. The model is gated.
model: meta-llama/Llama-2-7b-chat-hf
synthlang:
  people: 3000
  facts: 5
  languages: 363
  val_people: 500
  test_people: 500
encoding:
  max_tokens: 512
  cut_vocabulary: false
recipe:
  noise_ratio: 0.2
  dropout_rate: 0.5
training:
  steps: 1800
  batch_size: 256
  loss_mean: tokens # as in the authors' code
  learning_rate: 1e-5
  decay: linear
  weight_decay: 0.0 # which makes AdamW plain Adam
  zero_stage: 3
  precision: bf16
  activation_checkpointing: true
evaluation:
  every: 300
  temperature: 0.6
  top_k: 50
  top_p: 0.9
  repetition_penalty: 1.2
resources:
  cpu_micro_batch_size: 8 # on a GPU, micro-batches are as large as fit
search:
  method: grid
  objective: em_mean
  space:
    recipe.dar: [false, true]
    recipe.shuffle: [false, true]
    recipe.dropout: [false, true]
