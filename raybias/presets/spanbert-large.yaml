extends: bert-base
model: SpanBERT/spanbert-large-cased
