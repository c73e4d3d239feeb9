# The default on a cluster with GPUs. The model is not gated, and a trial fits one GPU.
model: HuggingFaceTB/SmolLM2-360M-Instruct
synthlang:
  people: 1000
  val_people: 150
  test_people: 150
training:
  steps: 2000
  batch_size: 128
  micro_batch_size: 32
  learning_rate: 1e-4
  warmup_steps: 50
  beta2: 0.95
  zero_stage: 2
evaluation:
  every: 500
  batch_size: 256
search:
  trials: 16
  start_with:
    - {recipe.shuffle: true, recipe.order: documents_first}
    - {recipe.shuffle: true}
    - {recipe.dar: true, recipe.noise_ratio: 0.2}
    - {recipe.dar: true, recipe.noise_ratio: 0.2, recipe.shuffle: true, recipe.dropout: true}
resources:
  device: cuda
