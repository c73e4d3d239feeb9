"""The names of the presets. This imports no settings, which would slow `--help` down."""

from pathlib import Path

PRESET_FOLDER = Path(__file__).parent.parent / "presets"
# These have no file: each is another preset with another model.
OTHER_MODELS = {
    "llama2-7b": ("synthlang", "meta-llama/Llama-2-7b-chat-hf"),
    "llama2-13b": ("synthlang", "meta-llama/Llama-2-13b-chat-hf"),
    "llama3.1-8b": ("synthlang", "meta-llama/Llama-3.1-8B-Instruct"),
    "mistral-7b": ("synthlang", "mistralai/Mistral-7B-Instruct-v0.3"),
    "zephyr-7b": ("synthlang", "HuggingFaceH4/zephyr-7b-beta"),
    "bert-large": ("bert-base", "google-bert/bert-large-cased"),
    "roberta-base": ("bert-base", "FacebookAI/roberta-base"),
    "roberta-large": ("bert-base", "FacebookAI/roberta-large"),
    "spanbert-base": ("bert-base", "SpanBERT/spanbert-base-cased"),
    "spanbert-large": ("bert-base", "SpanBERT/spanbert-large-cased"),
}


def preset_names() -> list[str]:
    return sorted([*(path.stem for path in PRESET_FOLDER.glob("*.yaml")), *OTHER_MODELS])
