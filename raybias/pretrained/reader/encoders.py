"""Loads an encoder with its question-answering head."""

from typing import Any

from raybias.errors import InputError
from raybias.io.hub import ModelSource

HEAD = "qa_outputs"
_DROPOUT_KEYS = ("hidden_dropout_prob", "attention_probs_dropout_prob", "dropout", "attention_dropout", "qa_dropout")


def encoder_config(source: ModelSource, dropout: float | None) -> Any:
    config = source.own_config()
    if dropout is not None:
        keys = [key for key in _DROPOUT_KEYS if hasattr(type(config), key)]
        if not keys:
            raise InputError(f"model {source.name}: its dropout cannot be set; use reader.dropout=null")
        config.update(dict.fromkeys(keys, dropout))
    return config


def longest_input(source: ModelSource) -> int:
    # RoBERTa's config counts two positions that no token can have.
    limits = getattr(source.own_config(), "max_position_embeddings", 0), source.tokenizer().model_max_length, 2**31
    return int(min(limit for limit in limits if limit > 0))  # XLNet has no limit, and says -1


def load_encoder(source: ModelSource, trained: bool, dropout: float | None = None) -> Any:
    """Unless it must be `trained`, the head may be missing, and then starts at random."""
    import torch
    from transformers import AutoModelForQuestionAnswering

    from raybias.hardware.cpu_linear import speed_up

    config, missing = encoder_config(source, dropout), None if trained else HEAD
    try:
        return speed_up(source.load(AutoModelForQuestionAnswering, missing, config=config, dtype=torch.float32))
    except InputError as error:
        if HEAD not in str(error):
            raise
        raise InputError(f"model {source.name}: has not been trained to answer; it has no weights for {HEAD}") from None
