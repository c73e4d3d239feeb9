# What `raybias teach` trains where there is a GPU. It has not run on one, and its rate is not tuned.
extends: teach
model: HuggingFaceTB/SmolLM2-1.7B-Instruct
training:
  learning_rate: 1e-4
  precision: auto
  log_every: 10
  checkpoint_every: 500
search:
  space.training.learning_rate: {low: 2e-5, high: 3e-4, log: true}
