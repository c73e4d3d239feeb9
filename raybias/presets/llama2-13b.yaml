# The SynthLang experiment of Saito et al. 2025 on Llama-2 13B chat, which is gated.
extends: synthlang
model: meta-llama/Llama-2-13b-chat-hf
