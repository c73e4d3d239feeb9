# The SynthLang experiment of Saito et al. 2025 on Mistral 7B Instruct v0.3.
extends: synthlang
model: mistralai/Mistral-7B-Instruct-v0.3
