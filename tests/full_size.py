"""The architecture and published shape of each preset's model."""

_SEVEN = {"hidden_size": 4096, "num_hidden_layers": 32, "num_attention_heads": 32, "vocab_size": 32_000}
_GROUPED = _SEVEN | {"intermediate_size": 14_336, "num_key_value_heads": 8}
_SMOL = {"num_attention_heads": 32, "vocab_size": 49_152, "tie_word_embeddings": True}
FULL_SIZE = {
    "laptop": (
        "gpt_neox",
        {
            "hidden_size": 128,
            "intermediate_size": 512,
            "num_hidden_layers": 6,
            "num_attention_heads": 4,
            "vocab_size": 50_304,
        },
    ),
    "gpu": (
        "llama",
        _SMOL
        | {"hidden_size": 960, "intermediate_size": 2560, "num_hidden_layers": 32}
        | {"num_attention_heads": 15, "num_key_value_heads": 5},
    ),
    "teach": (
        "llama",
        _SMOL
        | {"hidden_size": 576, "intermediate_size": 1536, "num_hidden_layers": 30}
        | {"num_attention_heads": 9, "num_key_value_heads": 3},
    ),
    "one-gpu": ("llama", _SMOL | {"hidden_size": 2048, "intermediate_size": 8192, "num_hidden_layers": 24}),
    "llama2-7b": ("llama", _SEVEN | {"intermediate_size": 11_008}),
    "llama2-13b": (
        "llama",
        _SEVEN | {"hidden_size": 5120, "intermediate_size": 13_824, "num_hidden_layers": 40, "num_attention_heads": 40},
    ),
    "llama2-70b": (
        "llama",
        _GROUPED
        | {"hidden_size": 8192, "intermediate_size": 28_672, "num_hidden_layers": 80, "num_attention_heads": 64},
    ),
    "llama3.1-8b": ("llama", _GROUPED | {"vocab_size": 128_256}),
    "mistral-7b": ("mistral", _GROUPED | {"vocab_size": 32_768}),
    "zephyr-7b": ("mistral", _GROUPED),
}
