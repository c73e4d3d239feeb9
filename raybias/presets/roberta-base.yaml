extends: bert-base
model: FacebookAI/roberta-base
