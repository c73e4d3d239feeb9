# The SynthLang experiment of Saito et al. 2025 on Llama-2 7B chat, which is gated.
extends: synthlang
model: meta-llama/Llama-2-7b-chat-hf
