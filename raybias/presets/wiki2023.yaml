# Saito et al. 2025, Wiki2023+. Import the film documents first, and pass corpus=DIR.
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
