"""Causal models for any task: loading, probing, packing, kernels and memory estimates."""
