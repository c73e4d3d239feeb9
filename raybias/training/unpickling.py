"""Opens a checkpoint without running code from it. Its files are pickles, and a sweep may be someone else's."""

import os
import pickle
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import torch

from raybias.errors import InputError

# The first overrules even `weights_only=False`, which DeepSpeed 0.20 passes wherever it reads a checkpoint.
_WEIGHTS_ONLY = {"TORCH_FORCE_WEIGHTS_ONLY_LOAD": "1", "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "0"}
_UNREADABLE = (pickle.UnpicklingError, EOFError, RuntimeError)


@contextmanager
def data_only(folder: Path, classes: Sequence[type] = ()) -> Iterator[None]:
    """Inside, every `torch.load` builds only tensors, plain values and these classes."""
    with patch.dict(os.environ, _WEIGHTS_ONLY), torch.serialization.safe_globals(list(classes)):
        try:
            yield
        except _UNREADABLE:
            # PyTorch's error names no file, and advises loading it unsafely.
            if refused := next(filter(_is_refused, sorted(folder.rglob("*.pt"))), None):
                raise InputError(
                    f"{refused}: is not opened, because it is damaged or holds more than weights and training state, "
                    "such as code"
                ) from None
            raise


def _is_refused(path: Path) -> bool:
    try:
        torch.load(path, map_location="meta", weights_only=True)
    except _UNREADABLE:
        return True
    return False
