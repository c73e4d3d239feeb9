# The SynthLang experiment of Saito et al. 2025 on Zephyr 7B beta.
extends: synthlang
model: HuggingFaceH4/zephyr-7b-beta
