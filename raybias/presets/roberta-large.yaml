extends: bert-base
model: FacebookAI/roberta-large
