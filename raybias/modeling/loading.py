"""Loads a causal model for training, with its recipe's changes, its cut vocabulary and its adapters."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from raybias.errors import InputError
from raybias.hardware.devices import best_device, fast_bf16
from raybias.io.hub import ModelSource
from raybias.modeling.causal import CausalModel
from raybias.modeling.frozen_weights import add_adapters, freeze
from raybias.modeling.key_bias import drop_unrotated_key_bias
from raybias.modeling.ops.attention_dropout import attention_dropout_of, set_attention_dropout
from raybias.modeling.probes import share_prefixes_if_exact
from raybias.training.settings import Training

_SHARE_FOR_WEIGHTS = 0.85  # of a GPU's free memory, when a model only answers

Build = Callable[[Any], Any]  # from a config to a transformers model
Hook = Callable[[Build, Any], Any]


def load_model(
    source: ModelSource,
    vocabulary: np.ndarray | None = None,
    training: Training | None = None,
    hooks: Sequence[Hook] = (),
    dtype: torch.dtype = torch.float32,
    seed: int = 0,
) -> CausalModel:
    """For ZeRO-3 the weights stay in their mapped files, where they take no memory until the engine shards them."""
    training = training or Training()
    lm = build_with_hooks(
        source, partial(initial_model, source, training, seed, None if training.zero_stage == 3 else dtype), hooks
    )
    drop_unrotated_key_bias(lm)
    if training.activation_checkpointing:
        source.checkpoint_activations(lm)
    if vocabulary is not None:
        _cut_vocabulary(lm, vocabulary)
    if training.lora_rank:
        add_adapters(lm, training)
    if training.frozen_layers:
        freeze(lm, training.frozen_layers)
    return CausalModel(lm, attention_dropout_of(lm.config)).train()


def initial_model(source: ModelSource, training: Training, seed: int, dtype: torch.dtype | None, config: Any) -> Any:
    """The weights that training starts from. With no `dtype`, they stay as their files hold them."""
    from transformers import AutoModelForCausalLM

    if training.init == "pretrained":
        return source.load(AutoModelForCausalLM, config=config, dtype=dtype or stored_dtype(source))
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        lm = AutoModelForCausalLM.from_config(config, dtype=dtype or torch.float32)
    # A checkpoint lacks the rows that a cut vocabulary leaves untrained, so an export draws them again.
    # `RandomState` draws the same in every release of NumPy.
    table = lm.get_input_embeddings().weight.data
    spread = getattr(config.get_text_config(), "initializer_range", 0.02)
    table.copy_(torch.from_numpy(np.random.RandomState(seed).normal(0, spread, table.shape)))
    return lm


def load_for_answering(source: ModelSource, vocabulary: np.ndarray | None = None) -> Any:
    """On a GPU that holds it, or else the CPU. Weights in fp32 stay so: small models lose what they learnt in bf16."""
    device, dtype = "cpu", torch.float32
    if best_device() == "cuda":
        room, stored = _SHARE_FOR_WEIGHTS * torch.cuda.mem_get_info()[0], stored_dtype(source)
        numbers = sum(file.stat().st_size for file in source.fetch_weights()) / stored.itemsize
        halved = stored == torch.bfloat16 or (stored == torch.float16 and 4 * numbers > room)
        wanted = torch.bfloat16 if halved and fast_bf16("cuda") else torch.float32
        if wanted.itemsize * numbers <= room:
            device, dtype = "cuda", wanted
        else:
            logging.getLogger(__name__).warning(
                "%s does not fit the GPU's free memory, so it runs on the CPU", source.name
            )
    lm = load_model(source, vocabulary, dtype=dtype).lm.to(device)  # casting here would round the rotary buffers
    share_prefixes_if_exact(lm, lm.device)
    return lm


def build_with_hooks(source: ModelSource, build: Build, hooks: Sequence[Hook]) -> Any:
    """An export takes the weights and the original config, so a hook may change nothing that would be lost there."""
    config = source.own_config()
    set_attention_dropout(config, 0.0)
    before, names = _without_dropout(config.to_dict()), []

    def checked(config: Any) -> Any:
        if _without_dropout(config.to_dict()) != before:
            raise InputError("recipe.custom: a `model` hook may change only the config's dropout rates")
        lm = build(config)
        names.extend(lm.state_dict())
        return lm

    outermost: Build = checked
    for hook in hooks:
        outermost = partial(hook, outermost)
    lm = outermost(config)
    if not isinstance(lm, torch.nn.Module) or list(lm.state_dict()) != names:
        raise InputError("recipe.custom: a `model` hook must return what `usual(config)` gives, with the same weights")
    return lm


def _without_dropout(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: _without_dropout(inner) for key, inner in value.items() if "drop" not in str(key)}


def stored_dtype(source: ModelSource) -> torch.dtype:
    """transformers copies every weight that it has to convert, and a config may name another type than its files."""
    from transformers.modeling_utils import load_state_dict

    files = source.fetch_weights()
    tensors = [item for file in files for item in load_state_dict(str(file), map_location="meta").items()]
    dtypes = {tensor.dtype for name, tensor in tensors if name.endswith(".weight")}
    return dtypes.pop() if len(dtypes) == 1 else torch.float32


def _cut_vocabulary(lm: Any, vocabulary: np.ndarray) -> None:
    """The model still reads every token, but writes only these, and only their rows are trained."""
    kept = torch.tensor(vocabulary, dtype=torch.long)

    def cut(weight: torch.Tensor) -> torch.nn.Parameter:
        return torch.nn.Parameter(weight.data[kept], weight.requires_grad)

    embedding, head = lm.get_input_embeddings(), lm.get_output_embeddings()
    with torch.no_grad():
        others = embedding(torch.from_numpy(np.setdiff1d(np.arange(embedding.num_embeddings), vocabulary)))
    tied = head.weight is embedding.weight
    embedding.weight = cut(embedding.weight)
    head.weight = embedding.weight if tied else cut(head.weight)
    if head.bias is not None:
        head.bias = cut(head.bias)
    embedding.num_embeddings = head.out_features = lm.config.get_text_config().vocab_size = len(kept)
    if embedding.padding_idx is not None:
        places = (kept == embedding.padding_idx).nonzero()
        embedding.padding_idx = int(places[0]) if len(places) else None
    if len(others):
        embedding.register_buffer("frozen_rows", others, persistent=False)
        embedding.__class__ = _reading_frozen_rows(type(embedding))


def _reading_frozen_rows(kind: Any) -> type:
    class PartlyFrozen(kind):
        def forward(self, ids: torch.Tensor) -> torch.Tensor:
            trained = super().forward(ids.clamp(max=self.num_embeddings - 1))
            frozen = self.frozen_rows[(ids - self.num_embeddings).clamp(min=0)].to(trained.dtype)
            return torch.where(ids[..., None] < self.num_embeddings, trained, frozen)

    return PartlyFrozen
