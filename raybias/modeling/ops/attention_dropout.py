"""Attention dropout in a model's config, where each architecture has its own name for it."""

from typing import Any

_KEYS = ("attention_dropout", "attn_pdrop", "attention_probs_dropout_prob", "attn_dropout")


def set_attention_dropout(config: Any, rate: float) -> bool:
    """Returns whether the model has such a setting. A rate of zero also removes the model's own."""
    for key in _keys_of(config):
        setattr(config.get_text_config(), key, rate)
    return bool(_keys_of(config))


def attention_dropout_of(config: Any) -> float:
    return max((getattr(config.get_text_config(), key) for key in _keys_of(config)), default=0.0)


def _keys_of(config: Any) -> list[str]:
    # A config accepts any key, so only those that its class defines are evidence.
    return [key for key in _KEYS if hasattr(type(config.get_text_config()), key)]
