"""Causal models for any task: loading, prompts, packing, probing, saving and memory estimates."""
