"""How large a model is, without its weights."""

from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

from raybias.errors import InputError
from raybias.io.hub import ModelSource
from raybias.modeling.frozen_weights import with_adapters
from raybias.modeling.memory import ModelSize

# Numbers that training keeps for each input and output of a linear layer. On the meta device they are 1.1 for Llama
# and 1.3 for Qwen3, whose norms we fuse, and 2.0 for Gemma 3 and GPT-2.
_KEPT_WITH_FUSED_NORMS, _KEPT = 1.3, 2.1

# The presets' models, so that a dry run can size them with no download and no token. By name, because a
# size stored in a preset would outlive `model=`.
PRESET_MODELS = {
    "EleutherAI/pythia-14m": ModelSize(14_067_712, 128, 6, 50_304, 4_301, 12_288, False, 4, 256),
    "HuggingFaceTB/SmolLM2-135M-Instruct": ModelSize(134_515_008, 576, 30, 49_152, 13_229, 305_280, True, 9, 384),
    "HuggingFaceTB/SmolLM2-360M-Instruct": ModelSize(361_821_120, 960, 32, 49_152, 22_048, 542_720, True, 15, 640),
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": ModelSize(
        1_711_376_384, 2048, 24, 49_152, 61_235, 1_130_496, True, 32, 4096
    ),
    "HuggingFaceH4/zephyr-7b-beta": ModelSize(7_241_732_096, 4096, 32, 32_000, 106_496, 2_621_440, False, 32, 2048),
    "meta-llama/Llama-2-7b-chat-hf": ModelSize(6_738_415_616, 4096, 32, 32_000, 101_504, 2_498_560, False, 32, 8192),
    "meta-llama/Llama-2-13b-chat-hf": ModelSize(13_015_864_320, 5120, 40, 32_000, 127_130, 3_911_680, False, 40, 10240),
    "meta-llama/Llama-2-70b-chat-hf": ModelSize(68_976_648_192, 8192, 80, 32_000, 210_330, 12_943_360, False, 64, 2048),
    "meta-llama/Llama-3.1-8B-Instruct": ModelSize(
        8_030_261_248, 4096, 32, 128_256, 106_496, 2_621_440, False, 32, 2048
    ),
    "mistralai/Mistral-7B-Instruct-v0.3": ModelSize(
        7_248_023_552, 4096, 32, 32_768, 106_496, 2_621_440, False, 32, 2048
    ),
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
    return size_of(lm, causal)


def size_of(lm: Any, causal: bool = True) -> ModelSize:
    """`lm` is on the meta device, and may be given adapters."""
    from raybias.modeling.ops.kernels import is_plain_norm

    config, (vocabulary, hidden) = lm.config.get_text_config(), lm.get_input_embeddings().weight.shape
    layers, parameters = getattr(config, "num_hidden_layers", 1), sum(weight.numel() for weight in lm.parameters())
    linear = [m for m in lm.modules() if type(m).__name__ in ("Linear", "Conv1D") and m is not _head(lm, causal)]
    adapted = passed = sum(sum(module.weight.shape) for module in linear)
    experts = [weight for name, weight in lm.named_parameters() if weight.ndim == 3 and "expert" in name]
    passed += getattr(config, "num_experts_per_tok", 1) * sum(sum(weight.shape[1:]) for weight in experts)
    kept = _KEPT_WITH_FUSED_NORMS if any(map(is_plain_norm, lm.modules())) else _KEPT
    fused = sum(weight.numel() for weight in experts)
    tied = causal and lm.get_output_embeddings().weight is lm.get_input_embeddings().weight
    heads = getattr(config, "num_attention_heads", None) or 1
    keys = getattr(config, "num_key_value_heads", None) or heads
    cached = 2 * keys * (getattr(config, "head_dim", None) or hidden // heads)
    shape = (hidden, layers, vocabulary * causal, round(kept * passed / layers), adapted, tied, heads, cached)
    size = ModelSize(parameters, *shape, fused)
    if experts and causal:  # peft adapts those of some families, and not of others
        with suppress(InputError):
            with_adapters(lm, 1, 1)
            adapted = sum(weight.numel() for weight in lm.parameters() if weight.requires_grad)
            reached = any("expert" in name and hasattr(m, "parameter_name") for name, m in lm.named_modules())
            return replace(size, adapted=adapted, frozen_experts=0 if reached else fused)
    return size


def _head(lm: Any, causal: bool) -> Any:
    return lm.get_output_embeddings() if causal else None
