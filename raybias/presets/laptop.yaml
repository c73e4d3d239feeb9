# A tiny pretrained model on a small SynthLang: the whole sweep fits two CPU cores.
model: EleutherAI/pythia-14m
synthlang:
  people: 220
  languages: 100
  val_people: 50
  test_people: 50
encoding:
  cut_vocabulary: true
recipe:
  question_share: 0.5
training:
  tokens: 1060000 # for every trial; AR reads that many in about 1,000 steps
  batch_size: 32
  learning_rate: 5e-4
  warmup_steps: 50
  beta2: 0.95
  weight_decay: 0.01
  precision: fp32 # in bf16, which a GPU would choose, this model recalls almost nothing
evaluation:
  every: 200
  batch_size: 128
search:
  trials: 6
  space.recipe.question_share: [0.25, 0.5]
  start_with:
    - {recipe.shuffle: true, recipe.order: documents_first, recipe.question_share: 0.25}
    - {recipe.shuffle: true}
    - {recipe.dar: true, recipe.noise_ratio: 0.05}
