# A search over recipes on your own documents, with LoRA on one GPU. Needs corpus=DIR.
model: HuggingFaceTB/SmolLM2-1.7B-Instruct
synthlang: null
training:
  passes: 60
  batch_size: 32
  micro_batch_size: 8
  learning_rate: 3e-4
  warmup_steps: 20
  beta2: 0.95
  lora_rank: 64
search:
  trials: 12
  objective: overlap_mean
  start_with:
    - {recipe.standalone: true, recipe.rewrite: true}
    - {recipe.dar: true, recipe.noise_ratio: 0.2, recipe.shuffle: true, recipe.dropout: true}
