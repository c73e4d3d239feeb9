# The SynthLang experiment of Saito et al. 2025 at 70B. The model is gated.
extends: synthlang
model: meta-llama/Llama-2-70b-chat-hf
resources:
  cpu_micro_batch_size: 4
