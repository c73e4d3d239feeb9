"""Changes to the process's environment variables that last only for a block."""

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

_SET_BY_LIBRARIES = (
    *("RAY_", "TUNE_", "MLFLOW_", "_MLFLOW_", "KMP_", "TORCH", "TRITON_"),
    *("PYTHONBREAKPOINT", "DISABLE_SAFETENSORS_CONVERSION"),
)


@contextmanager
def environment(values: Mapping[str, str]) -> Iterator[None]:
    """Sets these variables, and puts back their earlier values afterwards."""
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        _put_back(before)


@contextmanager
def restored_environment() -> Iterator[None]:
    """Undoes what the block changes. In a background thread, only the variables that our libraries set."""
    before = dict(os.environ)
    ours = ("",) if threading.current_thread() is threading.main_thread() else _SET_BY_LIBRARIES
    try:
        yield
    finally:
        _put_back({name: before.get(name) for name in {*before, *os.environ} if name.startswith(ours)})


def _put_back(values: Mapping[str, str | None]) -> None:
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        elif os.environ.get(name) != value:
            os.environ[name] = value
