"""Loads a causal model for training, with its attention dropout, its cut vocabulary and its adapters."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from raybias.io.hub import ModelSource
from raybias.modeling.causal import CausalModel
from raybias.modeling.lora import add_adapters
from raybias.training.settings import Training


def load_model(
    source: ModelSource, attention_dropout: float, vocabulary: np.ndarray | None, training: Training | None = None
) -> CausalModel:
    """For ZeRO-3 the weights stay in their mapped files, where they take no memory until the engine shards them."""
    from transformers import AutoModelForCausalLM

    training = training or Training()
    dtype = _stored_dtype(source.fetch_weights()) if training.zero_stage == 3 else torch.float32
    lm = source.load(AutoModelForCausalLM, config=source.config(attention_dropout), dtype=dtype)
    if training.activation_checkpointing:
        source.checkpoint_activations(lm)
    if vocabulary is not None:
        _cut_vocabulary(lm, torch.tensor(vocabulary, dtype=torch.long))
    if training.lora_rank:
        add_adapters(lm, training)
    return CausalModel(lm, attention_dropout).train()


def _stored_dtype(files: list[Path]) -> torch.dtype:
    """transformers copies every weight that it has to convert, and a config may name another type than its files."""
    from transformers.modeling_utils import load_state_dict

    tensors = [item for file in files for item in load_state_dict(str(file), map_location="meta").items()]
    dtypes = {tensor.dtype for name, tensor in tensors if name.endswith(".weight")}
    return dtypes.pop() if len(dtypes) == 1 else torch.float32


def _cut_vocabulary(lm: Any, kept: torch.Tensor) -> None:
    embedding, head = lm.get_input_embeddings(), lm.get_output_embeddings()
    tied = head.weight is embedding.weight
    embedding.weight = torch.nn.Parameter(embedding.weight.data[kept])
    head.weight = embedding.weight if tied else torch.nn.Parameter(head.weight.data[kept])
    if head.bias is not None:
        head.bias = torch.nn.Parameter(head.bias.data[kept])
    embedding.num_embeddings = head.out_features = lm.config.get_text_config().vocab_size = len(kept)
    if embedding.padding_idx is not None:
        places = (kept == embedding.padding_idx).nonzero()
        embedding.padding_idx = int(places[0]) if len(places) else None
