extends: bert-base
model: google-bert/bert-large-cased
