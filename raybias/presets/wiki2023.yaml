# The Wiki2023+ experiment of Saito et al. 2025, with its settings, for several GPUs. Needs corpus=DIR.
extends: synthlang
synthlang: null
recipe:
  dropout_rate: 0.2
training:
  steps: 3000
evaluation:
  every: 500
resources:
  cpu_micro_batch_size: 4
