"""Writes a trained model while holding only a few of its weights in memory, so that a small head can export one."""

import uuid
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from raybias.errors import InputError
from raybias.io.offline import hub_or_cache
from raybias.modeling.memory import EXPORTED_FILE


def save_trained(
    lm: Any, adapted: Any, trained: Mapping[str, torch.Tensor], kept_rows: list[int] | None, folder: Path, merge: bool
) -> None:
    """`lm` is the base model, and `adapted` is peft's view of it or None. `trained` is a checkpoint's weights."""
    folder.mkdir(parents=True, exist_ok=True)
    # Beside the export, since the temporary folder may itself be in memory.
    with TemporaryDirectory(".partial", ".", folder, ignore_cleanup_errors=True) as scratch:
        dtype = _put_weights(lm, trained, kept_rows, Path(scratch), adapters_only=adapted is not None)
        if adapted is not None:
            lm = _merged(adapted, dtype, Path(scratch)) if merge else adapted
        if kept_rows and (merge or adapted is None):
            _rule_out_other_tokens(lm, kept_rows, Path(scratch))
        # peft 0.22 asks the hub for the base model's config.
        with nullcontext() if merge else hub_or_cache(lm.name_or_path):
            lm.save_pretrained(folder, max_shard_size=EXPORTED_FILE)


def _on_disk(tensor: torch.Tensor, scratch: Path) -> torch.Tensor:
    """The same values in a mapped file, whose pages the system can drop."""
    path = scratch / uuid.uuid4().hex
    with path.open("wb") as file:  # written through a mapping, a full disk would end the process
        file.write(tensor.detach().contiguous().view(-1).view(torch.uint8).numpy().data)
    return torch.from_file(str(path), size=tensor.numel(), dtype=tensor.dtype).view(tensor.shape)


def _put_weights(
    lm: Any, trained: Mapping[str, torch.Tensor], kept_rows: list[int] | None, scratch: Path, adapters_only: bool
) -> torch.dtype:
    """Returns the precision of the training. Rows that were cut come back as they were, so that the ids hold."""
    dtype, done = torch.float32, set()
    for name, own in lm.state_dict(keep_vars=True).items():
        if id(own) in done or (adapters_only and "lora_" not in name):
            continue
        done.add(id(own))  # tied weights are one
        if (weight := trained.get(f"lm.{name}")) is None:
            raise InputError(f"model {lm.name_or_path}: its checkpoint lacks {name}")
        if weight.shape != own.shape:
            weight = own.detach().to(weight.dtype).index_copy(0, torch.tensor(kept_rows), weight)
        own.data = _on_disk(weight, scratch)
        if isinstance(own, torch.nn.Parameter) and weight.dtype == torch.bfloat16:
            dtype = weight.dtype
    return dtype


def _rule_out_other_tokens(lm: Any, kept_rows: list[int], scratch: Path) -> None:
    """Each gets the mean logit of the kept ones, so it is never the likeliest. vLLM ignores `suppress_tokens`."""
    head = lm.get_output_embeddings()
    for name, own in list(head.named_parameters()):
        values = own.data[kept_rows].float().mean(0).to(own.dtype).expand_as(own).clone()
        values[kept_rows] = own.data[kept_rows]
        setattr(head, name, torch.nn.Parameter(_on_disk(values, scratch)))
    lm.config.tie_word_embeddings = lm.config.get_text_config().tie_word_embeddings = False


def _merged(adapted: Any, dtype: torch.dtype, scratch: Path) -> Any:
    """Adds each adapter to its weight in fp32, one layer at a time. Returns the plain model, in `dtype`."""
    from peft.tuners.tuners_utils import BaseTunerLayer

    for layer in (module for module in adapted.modules() if isinstance(module, BaseTunerLayer)):
        for weight in layer.parameters():
            weight.data = weight.data.to(torch.float32, copy=True)
        layer.merge()
        for weight in layer.get_base_layer().parameters():
            weight.data = _on_disk(weight.data.to(dtype), scratch)
    lm = adapted.unload()
    for weight in lm.parameters():
        if weight.dtype != dtype:
            weight.data = _on_disk(weight.data.to(dtype), scratch)
    return lm
