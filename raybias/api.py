"""`raybias.run_sweep`, and the functions under it that the command line shares."""

import json
import os
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from raybias.analysis.sweep import Sweep
from raybias.config.presets import NO_PRESET
from raybias.config.settings import key_types
from raybias.errors import InputError, RunError
from raybias.hardware.capacity import Capacity
from raybias.io.environment import restored_environment
from raybias.io.storage import typed_location
from raybias.reporting.terminal import Terminal
from raybias.sweep.request import Request
from raybias.sweep.trial.executor import Executor

_ONE_AT_A_TIME = threading.RLock()  # a process has one connection to Ray, and one environment
_SWEEPING = threading.Event()


def run_sweep(
    preset: str | os.PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    overwrite: bool = False,
    cluster: str | os.PathLike[str] | None = None,
    callbacks: Sequence[Any] = (),
    executor: Executor | None = None,
) -> Sweep:
    """Fine-tunes a model under several recipes, scores each by answer position, and returns the results.

    If the caller has initialised Ray, the sweep uses it and leaves it running. Otherwise it joins a cluster that is
    running, or starts a private Ray and ends it before returning.

    Args:
        preset: The name of a preset, or a YAML file. Without one, every setting starts at its default.
        settings: Values by dotted key, such as `{"training.steps": 500}`. They are laid over the preset.
        out: The output folder or `s3://` URI. By default, a new folder in `runs/`.
        resume: Continue the sweep in `out`, with the settings stored there.
        overwrite: Replace the sweep in `out`.
        cluster: A file for `ray up`, or a Ray dashboard's URL. The sweep runs there, and `out` gets its results.
        callbacks: Your own `ray.tune.Callback` objects.
        executor: Runs the trials in place of Ray. `InProcessExecutor()` suits a debugger.

    Raises:
        InputError: A setting, file or model cannot be used. Nothing was trained.
        RunError: The sweep stopped, or no recipe finished. The message says how to continue.
    """
    if not isinstance(settings, Mapping | None):
        raise InputError('settings: expected values by key, such as {"training.steps": 500}')
    if callbacks and (executor or cluster):
        raise InputError("callbacks: they need Ray Tune in this process, so leave out executor= and cluster=")
    if executor is not None and (isinstance(executor, type) or not isinstance(executor, Executor)):
        raise InputError("executor: expected an executor, such as raybias.InProcessExecutor()")
    if executor and cluster:
        raise InputError("executor: has no effect beside cluster=, whose head runs the sweep")
    if not (preset or (resume and out) or "model" in (settings or {})):
        raise InputError('name a preset, such as preset="laptop", or a model, as in settings={"model": ...}')
    with _the_only_sweep(), restored_environment():
        request = Request(
            str(preset) if preset else NO_PRESET,
            as_arguments(settings or {}),
            typed_location(str(out)) if out else None,
            resume,
            overwrite,
            str(cluster) if cluster else None,
        )
        try:
            return run_request(Terminal(), request, executor or ray_executor(callbacks))
        except RunError as error:
            if isinstance(error.__context__, KeyboardInterrupt):  # which no `except Exception` may swallow
                raise KeyboardInterrupt(str(error)) from None
            raise


@contextmanager
def _the_only_sweep() -> Iterator[None]:
    """Another thread waits its turn. The thread whose turn it is would begin sweep within sweep, without end."""
    with _ONE_AT_A_TIME:
        if _SWEEPING.is_set():
            raise InputError(
                "run_sweep was called inside a sweep, as happens when a recipe's file starts one. Put the recipe's "
                'class in a file of its own, or the call under `if __name__ == "__main__":`'
            )
        _SWEEPING.set()
        try:
            yield
        finally:
            _SWEEPING.clear()


def run_request(terminal: Terminal, request: Request, executor: Executor) -> Sweep:
    """Runs a sweep on this executor, or on the cluster that the request names."""
    if request.cluster:
        from raybias.ray_backend.remote.client import sweep_on_cluster

        return Sweep(sweep_on_cluster(terminal, request))
    from raybias.sweep.driver import sweep_here

    ending = sweep_here(terminal, request, executor)
    return Sweep(ending.out, result_grid=ending.result_grid)


def show_request(terminal: Terminal, request: Request, executor: Executor) -> None:
    """Prints what `run_request` would do, and starts nothing."""
    from raybias.sweep.dry_run import show_plan

    show_plan(terminal, request, known_capacity(request.cluster, executor))


def known_capacity(
    cluster: str | Path | None, executor: Executor, on_wait: Callable[[str], None] | None = None
) -> Capacity | None:
    """The executor's machines, or those that a cluster's file describes. Such a cluster is not asked."""
    from raybias.ray_backend.capacity import of_file
    from raybias.ray_backend.cluster_file import file_of, read_cluster_file

    if cluster:
        return of_file(read_cluster_file(file, filled_in=False)) if (file := file_of(cluster)) else None
    with closing(executor):
        return executor.capacity(on_wait)


def ray_executor(callbacks: Sequence[Any] = (), verbose: bool = False) -> Executor:
    """The product's executor. It imports Ray, which takes a second, so it is made only where it is needed."""
    hook = sys.excepthook
    from raybias.ray_backend.executor import RayExecutor

    sys.excepthook = hook  # importing Ray replaces it
    return RayExecutor(callbacks, verbose)


def as_arguments(settings: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(_as_argument(key, value) for key, value in settings.items())


def _as_argument(key: str, value: Any) -> str:
    """A setting as it would be typed, so that Python and the command line share every check."""

    def plain(inner: Any) -> Any:
        if isinstance(inner, os.PathLike):
            return str(inner)
        if isinstance(inner, range):
            return list(inner)
        if hasattr(inner, "tolist"):  # NumPy's numbers and arrays
            return inner.tolist()
        raise TypeError(f"a {type(inner).__name__} is not a value that a setting can have")

    if not isinstance(key, str) or "=" in key:
        raise InputError(f"settings: {key!r} is not a dotted key, such as training.steps")
    try:
        text = json.dumps(value, default=plain, ensure_ascii=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{key}: {error}") from None
    if key_types().get(key) not in (str, str | None) or value is None:
        return f"{key}={text}"
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{key}: expected text, and got {text}")
    return f"{key}={value}"
