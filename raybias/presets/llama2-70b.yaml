# The SynthLang experiment of Saito et al. 2025 on Llama-2 70B chat, which is gated.
extends: synthlang
model: meta-llama/Llama-2-70b-chat-hf
resources:
  cpu_micro_batch_size: 4
