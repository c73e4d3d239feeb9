"""Converts an exported model's folder to GGUF, one tensor at a time."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np

from raybias.io.hub import ModelSource
from raybias.modeling.gguf.vocabulary import add_vocabulary, kind_of

Quantization = Literal["q8_0", "q4_0"]
# By transformers' name for an architecture, llama.cpp's.
ARCHITECTURES = {
    "llama": "llama",
    "mistral": "llama",
    "qwen2": "qwen2",
    "qwen3": "qwen3",
    "phi3": "phi3",
    "gemma": "gemma",
    "gemma2": "gemma2",
    "gemma3_text": "gemma3",
}
_VOCABULARY_TABLES = ("token_embd.weight", "output.weight")


def why_not_gguf(source: ModelSource) -> str | None:
    config = source.own_config()
    if config.model_type not in ARCHITECTURES:
        return f"its architecture is {config.model_type}, and raybias converts only {', '.join(ARCHITECTURES)}"
    if (rope := _rope(config)["rope_type"]) != "default" and (rope, config.model_type) != ("llama3", "llama"):
        return f"raybias cannot convert its rotary embedding, which is of the type {rope}"
    return None if kind_of(source.tokenizer()) else "raybias cannot convert its tokenizer"


def write_gguf(source: ModelSource, asking: dict[str, Any], path: Path, quantization: Quantization | None) -> None:
    """`asking` is the model's `Prompts.format`. The weights keep 16 bits unless they are quantized."""
    import gguf
    from transformers import GenerationConfig

    config, tokenizer, generation = (
        source.own_config(),
        source.tokenizer(),
        GenerationConfig.from_pretrained(source.name),
    )
    writer = gguf.GGUFWriter(path, ARCHITECTURES[config.model_type])
    kind = (quantization or ("bf16" if "bfloat16" in str(config.dtype) else "f16")).upper()
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{kind}"])
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    _add_sizes(writer, config)
    add_vocabulary(writer, tokenizer, config.vocab_size, asking["prompt"])
    writer.add_add_bos_token(asking["add_special_tokens"])
    writer.add_chat_template(tokenizer.get_chat_template())
    _add_generation(writer, generation)

    def converted() -> Iterator[tuple[str, np.ndarray, Any]]:
        for name, values in _tensors(source, config):
            yield name, values, gguf.GGMLQuantizationType[_stored_as(kind, name, values.shape)]

    for name, values, stored in converted():  # the header lists every tensor before any is written
        size = np.prod(gguf.quant_shape_to_byte_shape(values.shape, stored))
        writer.add_tensor_info(name, values.shape, values.dtype, int(size), stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for _, values, stored in converted():
        writer.write_tensor_data(gguf.quantize(values, stored))
    writer.close()


def _stored_as(kind: str, name: str, shape: tuple[int, ...]) -> str:
    """A quantized block is 32 values of a row. The vocabulary's tables suffer most from 4 bits, so they keep 8."""
    if len(shape) == 1:
        return "F32"
    if kind.startswith("Q") and shape[-1] % 32:
        return "F16"
    return "Q8_0" if kind == "Q4_0" and name in _VOCABULARY_TABLES else kind


def _add_sizes(writer: Any, config: Any) -> None:
    window, longest = getattr(config, "sliding_window", None), config.max_position_embeddings
    if window and writer.arch.startswith("gemma"):
        writer.add_sliding_window(window)
    elif window:  # llama.cpp would look past it, so the context ends there
        longest = min(longest, window)
    writer.add_context_length(longest)
    writer.add_vocab_size(config.vocab_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_key_length(_head_size(config))
    writer.add_value_length(_head_size(config))
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_dimension_count(int(_head_size(config) * _rope(config).get("partial_rotary_factor", 1)))
    writer.add_rope_freq_base(_rope(config)["rope_theta"])
    if local := config.rope_parameters.get("sliding_attention"):
        writer.add_rope_freq_base_swa(local["rope_theta"])
    for name in ("attn_logit_softcapping", "final_logit_softcapping"):
        if cap := getattr(config, name, None):
            getattr(writer, f"add_{name}")(cap)


def _add_generation(writer: Any, generation: Any) -> None:
    answer_end, document_end = generation.eos_token_id
    writer.add_eot_token_id(answer_end)
    writer.add_eos_token_id(document_end)
    writer.add_sampling_temp(generation.temperature if generation.do_sample else 0.0)
    writer.add_sampling_penalty_repeat(generation.repetition_penalty or 1.0)
    if generation.do_sample:
        writer.add_sampling_top_k(generation.top_k)
        writer.add_sampling_top_p(generation.top_p)


def _tensors(source: ModelSource, config: Any) -> Iterator[tuple[str, np.ndarray]]:
    """In fp32, under llama.cpp's names and in its layout."""
    import gguf
    from safetensors import safe_open

    architecture = ARCHITECTURES[config.model_type]
    number = next(number for number, name in gguf.MODEL_ARCH_NAMES.items() if name == architecture)
    names = gguf.get_tensor_name_map(number, config.num_hidden_layers)
    for path in source.fetch_weights():
        with safe_open(path, "pt") as file:
            for own in file.keys():  # noqa: SIM118
                name, values = names.get_name(own, (".weight", ".bias")), file.get_tensor(own).float().numpy()
                assert name, own
                if architecture == "llama" and name.split(".")[-2] in ("attn_q", "attn_k"):
                    # It rotates neighbouring values together, where transformers pairs the two halves of a head.
                    halves = values.reshape(-1, 2, _head_size(config) // 2, *values.shape[1:])
                    values = halves.swapaxes(1, 2).reshape(values.shape)
                # Gemma stores each norm's weight less one.
                yield name, values + 1 if architecture.startswith("gemma") and "norm" in name else values
    if _rope(config)["rope_type"] == "llama3":
        from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS

        scaled = ROPE_INIT_FUNCTIONS["llama3"](config, "cpu")[0].numpy()
        plain = _rope(config)["rope_theta"] ** (-np.arange(len(scaled)) / len(scaled))
        yield "rope_freqs.weight", (plain / scaled).astype(np.float32)


def _rope(config: Any) -> dict[str, Any]:
    return dict(config.rope_parameters.get("full_attention", config.rope_parameters))


def _head_size(config: Any) -> int:
    return int(getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads)
