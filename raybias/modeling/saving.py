"""Writes a trained model while holding only a few of its weights in memory, so that a small head can export one."""

import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol

import torch

from raybias.errors import InputError


class Park(Protocol):
    def __call__(self, tensor: torch.Tensor) -> torch.Tensor:
        """The same values, in a mapped file."""


@contextmanager
def parking_in(folder: Path) -> Iterator[Park]:
    """The files lie beside the export, since the temporary folder may itself be in memory."""
    with TemporaryDirectory(".partial", ".", folder, ignore_cleanup_errors=True) as scratch:
        yield partial(_parked, Path(scratch))


def _parked(folder: Path, tensor: torch.Tensor) -> torch.Tensor:
    path = folder / uuid.uuid4().hex
    with path.open("wb") as file:  # written through a mapping, a full disk would end the process
        file.write(tensor.detach().contiguous().view(-1).view(torch.uint8).numpy().data)
    return torch.from_file(str(path), size=tensor.numel(), dtype=tensor.dtype).view(tensor.shape)


def put_weights(lm: Any, trained: Mapping[str, torch.Tensor], park: Park, kept_rows: list[int] | None) -> torch.dtype:
    """Gives the model a checkpoint's weights, and returns the precision in which they were trained.

    Rows of the vocabulary that were cut come back as they were, so that the tokenizer's ids hold.
    """
    dtype, done = torch.float32, set()
    for name, own in lm.state_dict(keep_vars=True).items():
        is_parameter = isinstance(own, torch.nn.Parameter)
        # Under bf16, an older checkpoint has the weights that adapters leave frozen only rounded.
        if id(own) in done or (_has_adapters(lm) and "lora_" not in name):
            continue
        if (weight := trained.get(f"lm.{name}")) is None:
            if is_parameter:
                raise InputError(f"model {lm.name_or_path}: its checkpoint lacks {name}")
            continue
        if weight.shape != own.shape:
            weight = own.detach().to(weight.dtype).index_copy(0, torch.tensor(kept_rows), weight)
        own.data = park(weight)
        dtype = weight.dtype if is_parameter else dtype
        done.add(id(own))
    return dtype


def _has_adapters(lm: Any) -> bool:
    return hasattr(lm, "peft_config")


def merge_adapters(adapted: Any, dtype: torch.dtype, park: Park) -> Any:
    """Adds each adapter to its weight in fp32, one layer at a time. Returns the plain model, in `dtype`."""
    from peft.tuners.tuners_utils import BaseTunerLayer

    for layer in (module for module in adapted.modules() if isinstance(module, BaseTunerLayer)):
        for weight in layer.parameters():
            weight.data = weight.data.to(torch.float32, copy=True)
        layer.merge()
        for weight in layer.get_base_layer().parameters():
            weight.data = park(weight.data.to(dtype))
    lm = adapted.unload()
    for weight in lm.parameters():
        if weight.dtype != dtype:
            weight.data = park(weight.data.to(dtype))
    return lm
