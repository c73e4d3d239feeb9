"""Loads a causal model for training: attention dropout, the cut vocabulary, and logits only at labels."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from raybias.errors import InputError
from raybias.hub import ModelSource
from raybias.recall.lora import add_adapters
from raybias.recall.probes import drops_attention, isolates_packed_samples
from raybias.training.settings import Training


class CausalModel(torch.nn.Module):
    """A transformers model whose vocabulary projection runs only at the places asked for."""

    def __init__(self, lm: Any, attention_dropout: float = 0.0) -> None:
        super().__init__()
        self.lm = lm
        self.packs = False
        self._attention_dropout = attention_dropout

    def probe(self, device: torch.device) -> None:
        """Finds out whether samples can share a row, and refuses a dropout that does not act.

        Every worker must call this, once an engine holds the model: a large one runs only when sharded.
        """
        self.packs = isolates_packed_samples(self.lm, device)
        if self._attention_dropout and not drops_attention(self.lm, self._attention_dropout, device):
            raise InputError(f"model {self.lm.name_or_path}: ignores its attention dropout; set recipe.dropout=false")
        self.train()

    def forward(self, input_ids: torch.Tensor, position_ids: torch.Tensor, places: torch.Tensor) -> torch.Tensor:
        """(rows, width) ids and (n,) places in the flattened rows, to (n, vocabulary) logits."""

        def select(_: torch.nn.Module, inputs: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor]:
            return (inputs[0].flatten(0, 1)[places].unsqueeze(0),)

        # Narrowing the head's input, not calling the head ourselves, keeps whatever the model does to
        # its logits afterwards, such as Gemma's cap or Granite's scale.
        with self.lm.get_output_embeddings().register_forward_pre_hook(select):
            # transformers isolates packed samples only when there is no cache and no attention mask.
            positions = {"position_ids": position_ids} if self.packs else {}
            return self.lm(input_ids=input_ids, use_cache=False, **positions).logits[0]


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
