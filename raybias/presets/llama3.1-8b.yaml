# The SynthLang experiment of Saito et al. 2025 on Llama-3.1 8B Instruct, which is gated.
extends: synthlang
model: meta-llama/Llama-3.1-8B-Instruct
