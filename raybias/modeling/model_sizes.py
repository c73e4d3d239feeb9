"""How large a model is, without its weights."""

from functools import cache

from raybias.io.hub import ModelSource
from raybias.modeling.memory import ModelSize

# The presets' models, so that a dry run can size them with no download and no token. By name, because a
# size stored in a preset would outlive `model=`.
PRESET_MODELS = {
    "EleutherAI/pythia-14m": ModelSize(14_067_712, 128, 6, 50_304),
    "HuggingFaceTB/SmolLM2-360M-Instruct": ModelSize(361_821_120, 960, 32, 49_152),
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": ModelSize(1_711_376_384, 2048, 24, 49_152),
    "HuggingFaceH4/zephyr-7b-beta": ModelSize(7_241_732_096, 4096, 32, 32_000),
    "meta-llama/Llama-2-7b-chat-hf": ModelSize(6_738_415_616, 4096, 32, 32_000),
    "meta-llama/Llama-2-13b-chat-hf": ModelSize(13_015_864_320, 5120, 40, 32_000),
    "meta-llama/Llama-2-70b-chat-hf": ModelSize(68_976_648_192, 8192, 80, 32_000),
    "meta-llama/Llama-3.1-8B-Instruct": ModelSize(8_030_261_248, 4096, 32, 128_256),
    "mistralai/Mistral-7B-Instruct-v0.3": ModelSize(7_248_023_552, 4096, 32, 32_768),
}


def model_size(name: str, source: ModelSource | None, causal: bool = True) -> ModelSize | None:
    """None for a model that is neither a preset's nor downloaded."""
    return PRESET_MODELS.get(name) or (measure(source, causal) if source else None)


@cache
def measure(source: ModelSource, causal: bool = True) -> ModelSize:
    import torch
    from transformers import AutoModel, AutoModelForCausalLM

    config = source.own_config()
    with torch.device("meta"):
        lm = (AutoModelForCausalLM if causal else AutoModel).from_config(config)
    vocabulary, hidden = lm.get_input_embeddings().weight.shape
    layers = getattr(config.get_text_config(), "num_hidden_layers", 1)
    return ModelSize(sum(weight.numel() for weight in lm.parameters()), hidden, layers, vocabulary if causal else 0)
