# A tiny pretrained model on a small SynthLang: the whole sweep fits two CPU cores.
model: EleutherAI/pythia-14m
synthlang:
  people: 112
  languages: 30 # few enough that the training questions show each as an answer
  val_people: 32
  test_people: 32
encoding:
  cut_vocabulary: true
recipe:
  question_share: 0.2
training:
  tokens: 480000 # for every trial, in about 700 steps
  batch_size: 16
  learning_rate: 6e-4
  warmup_steps: 30
  beta1: 0.7 # on so few steps, it recalls more than with 0.9
  beta2: 0.95
  weight_decay: 0.01
  precision: fp32 # in bf16, which a GPU would choose, this model recalls almost nothing
evaluation:
  every: 150
  batch_size: 128
search:
  trials: 12
  start_with:
    - {recipe.shuffle: true, recipe.order: documents_first}
