# The default: a tiny pretrained model on a small SynthLang, for two CPU cores.
model: EleutherAI/pythia-14m
synthlang:
  people: 360
  languages: 30
  val_people: 40
  test_people: 100
encoding:
  cut_vocabulary: true
  titles: asked
recipe:
  question_share: 0.5
training:
  corpus_multiple: 140 # with much less, D-AR has not yet learned the documents
  batch_size: 24
  loss_mean: tokens # as Saito et al. train
  learning_rate: 6e-4
  warmup_steps: 30
  beta2: 0.95
  weight_decay: 0.01
  precision: mixed
tuned: # for this model, on one worker
  training:
    optimizer: muon
    learning_rate: 2e-3
    weight_decay: 0.5
    embedding_rate_multiple: 0.5 # chosen on val; 4 did not suit D-AR
evaluation:
  every: 500
  batch_size: 128
search:
  trials: 12
  space: # the recipes of Saito et al., and their rates
    recipe.dar: [false, true]
    recipe.noise_ratio: {low: 0.02, high: 0.3, log: true}
    recipe.shuffle: [false, true]
    recipe.dropout: [false, true]
    recipe.dropout_rate: {low: 0.05, high: 0.5}
  start_with: # the same, at their published rates
    - {recipe.dar: true, recipe.noise_ratio: 0.2}
    - {recipe.shuffle: true}
    - {recipe.dropout: true, recipe.dropout_rate: 0.5}
