# The extractive readers of Tran and Kretchmar 2023 and ours, on two CPU cores. Needs corpus=DIR.
task: reader
model: sentence-transformers/all-MiniLM-L6-v2
encoding:
  max_tokens: 384
reader:
  questions: 8000
  epochs: 1
  dropout: 0.0
training:
  batch_size: 16
  learning_rate: 3e-4
  warmup_steps: 50
  weight_decay: 0.01
search:
  method: grid
  objective: f1_overall
  space:
    reader.method: [unanswerable, mixed, single]
