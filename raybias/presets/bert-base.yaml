# The settings of Tran and Kretchmar 2023, on all first-sentence questions. Needs corpus=DIR, and wants a GPU.
extends: reader
model: google-bert/bert-base-cased
reader:
  questions: null
  epochs: 2
  dropout: null
training:
  batch_size: 8
  learning_rate: 2e-5
  warmup_steps: 0
  weight_decay: 0.0
