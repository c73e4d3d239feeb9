"""Joins a running Ray cluster, or starts a private one on this machine and leaves nothing of it behind."""

import os
import signal
import socket
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import psutil
import ray

from raybias.errors import InputError

WITHOUT_DASHBOARD = "_RAYBIAS_WITHOUT_DASHBOARD"  # set for the workers of a Ray that we start
_DEFAULTS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Ray's workers run at nice 15, and starve beside an ordinary busy program.
    "RAY_worker_niceness": "0",
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",  # one more process for each trial, of use only in a cloud
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
}
# glibc otherwise returns each step's logits to the kernel and faults them in again. Only its main arena
# can keep blocks that large, and Ray trains in another thread.
_KEEP_FREED_MEMORY = {
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_TRIM_THRESHOLD_": str(2**31),
    "MALLOC_MMAP_THRESHOLD_": str(2**30),
}


def running_cluster() -> str | None:
    """The address in RAY_ADDRESS, or that of a cluster which `ray start` or `ray up` began on this machine."""
    from ray._private.services import find_bootstrap_address

    named = os.environ.get("RAY_ADDRESS")
    if named == "local":
        return None
    if named and named != "auto":
        if "://" in named or not _listens(named):
            raise InputError(f"RAY_ADDRESS={named}: expected the host:port of a running cluster's head")
        return named
    # The address outlives a cluster that was killed, and Ray would wait minutes for it.
    found = find_bootstrap_address(None)
    if found and _listens(found):
        return found
    if named:
        raise InputError("RAY_ADDRESS=auto: no Ray cluster is running on this machine")
    return None


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    with _joined(address) if address else _local_ray():
        # Ray's own handler for SIGTERM aborts the process. As an interruption, everything is closed first.
        signals = [s for s in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(s) != signal.SIG_IGN]
        handlers = {number: signal.signal(number, signal.default_int_handler) for number in signals}
        try:
            yield
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler or signal.SIG_DFL)


@contextmanager
def _joined(address: str) -> Iterator[None]:
    ray.init(address=address)
    try:
        yield
    finally:
        ray.shutdown()


@contextmanager
def _local_ray() -> Iterator[None]:
    from ray._private import ray_constants

    others = set(psutil.Process().children(recursive=True))
    with tempfile.TemporaryDirectory(prefix="raybias-") as home:
        workers_environment = _unless_set(_KEEP_FREED_MEMORY) | {"HOME": str(Path.home()), WITHOUT_DASHBOARD: "1"}
        shared = _unless_set(_DEFAULTS)
        shared["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # listen on 127.0.0.1 only
        ray_constants.ENABLE_RAY_CLUSTER = False  # the same, for this process, which has read the variable
        shared["RAY_AUTH_TOKEN_PATH"] = _token_file(Path(home))
        with _environment(shared):
            try:
                with _environment({"HOME": _home_that_names_a_provider(Path(home))}):
                    ray.init(
                        address="local",
                        include_dashboard=False,
                        runtime_env={"env_vars": workers_environment},
                    )
                yield
            finally:
                # Listed first: once Ray's daemons are gone, their children no longer show as ours.
                ours = set(psutil.Process().children(recursive=True)) - others
                ray.shutdown()
                _end(ours)


def _unless_set(defaults: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in defaults.items() if name not in os.environ}


def _home_that_names_a_provider(home: Path) -> str:
    """Keeps Ray 2.61 from asking cloud metadata services where it runs.

    It asks even with usage statistics and the dashboard off, unless this file is in its home. So Ray's
    daemons get a home of their own, and the workers get the user's back, with its model cache.
    """
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    return str(home)


def _token_file(home: Path) -> str:
    """Ray would otherwise write a token into the user's home."""
    path = home / "auth_token"
    path.write_text(_token())
    return str(path)


@cache
def _token() -> str:
    """One for all the clusters that this process starts, because Ray 2.61 reads it only once."""
    return os.urandom(32).hex()


def _end(processes: set[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(list(processes), timeout=5)


def _listens(address: str) -> bool:
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=3).close()
    except (OSError, ValueError, OverflowError):
        return False
    return True


@contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
