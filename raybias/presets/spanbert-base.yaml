extends: bert-base
model: SpanBERT/spanbert-base-cased
