"""Attention dropout in a model's config, where each architecture has its own name for it."""

from typing import Any

from raybias.errors import InputError

_KEYS = ("attention_dropout", "attn_pdrop", "attention_probs_dropout_prob", "attn_dropout")


def set_attention_dropout(config: Any, rate: float) -> None:
    """A rate of zero also removes the model's own."""
    if rate and not _keys_of(config):
        raise InputError(f"model {config.name_or_path}: has no attention dropout; set recipe.dropout=false")
    for key in _keys_of(config):
        setattr(config.get_text_config(), key, rate)


def attention_dropout_of(config: Any) -> float:
    return max((getattr(config.get_text_config(), key) for key in _keys_of(config)), default=0.0)


def _keys_of(config: Any) -> list[str]:
    # A config accepts any key, so only those that its class defines are evidence.
    return [key for key in _KEYS if hasattr(type(config.get_text_config()), key)]
