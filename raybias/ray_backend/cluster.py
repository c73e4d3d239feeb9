"""Joins a running Ray cluster, or starts a private one on this machine and leaves nothing of it behind."""

import faulthandler
import os
import signal
import site
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import psutil
import ray

from raybias.errors import InputError
from raybias.hardware import slurm
from raybias.hardware.allocator import KEEP_FREED_MEMORY
from raybias.hardware.capacity import memory_here
from raybias.io.environment import environment
from raybias.ray_backend import private

WITHOUT_DASHBOARD = "_RAYBIAS_WITHOUT_DASHBOARD"  # set for the workers of a Ray that we start
_DEFAULTS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Ray's workers run at nice 15, and starve beside an ordinary busy program.
    "RAY_worker_niceness": "0",
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",  # one more process for each trial, of use only in a cloud
    # Only the dashboard reads these, and collecting them takes time from the workers.
    "RAY_enable_metrics_collection": "0",
    "RAY_task_events_report_interval_ms": "0",
    "RAY_event_stats": "0",
}
_LONGEST_FOLDER = 28  # bytes. Ray's sockets lie up to 79 below it, and a socket's path holds 107
_MOST_IN_THE_OBJECT_STORE = 8 * 2**30


def running_cluster() -> str | None:
    """The address of the caller's Ray, or that in RAY_ADDRESS, or that of a cluster begun here, by this job."""
    if ray.is_initialized():
        return str(ray.get_runtime_context().gcs_address)
    named = os.environ.get("RAY_ADDRESS")
    if named == "local":
        return None
    if named and named != "auto":
        if "://" in named or not _listens(named):
            raise InputError(f"RAY_ADDRESS={named}: expected the host:port of a running cluster's head")
        return named
    # The address outlives a cluster that was killed, and Ray would wait minutes for it.
    found = private.address_of_last_cluster()
    if found and (named or _is_this_jobs(found)) and _listens(found):
        return found
    if named:
        raise InputError("RAY_ADDRESS=auto: no Ray cluster is running on this machine")
    return None


@contextmanager
def connected(address: str | None, verbose: bool = True) -> Iterator[None]:
    """Joins the cluster at this address, or starts a private one. A Ray that is already initialised is left alone."""
    if ray.is_initialized():
        yield
        return
    with _joined(address, verbose) if address else local_ray(verbose):
        yield


@contextmanager
def _joined(address: str, verbose: bool) -> Iterator[None]:
    try:
        _init(verbose, address=address)
        yield
    finally:
        ray.shutdown()


@contextmanager
def local_ray(verbose: bool, reachable: bool = False) -> Iterator[None]:
    """A new Ray with a token of its own. It listens on 127.0.0.1 alone, unless other nodes are to reach it."""
    others = set(psutil.Process().children())
    with tempfile.TemporaryDirectory(prefix="raybias-") as home:
        workers = _unless_set(KEEP_FREED_MEMORY) | {"HOME": str(Path.home()), WITHOUT_DASHBOARD: "1"}
        shared = _unless_set(_DEFAULTS) | {"RAY_TMPDIR": short_temporary_folder()}
        shared["RAY_AUTH_TOKEN_PATH"] = _token_file(Path(home))
        if not reachable:
            shared |= _unless_set({"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"})
        shared["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = str(int(reachable))
        with environment(shared), nullcontext() if reachable else private.loopback_only():
            private.forget_token()
            try:
                with environment(daemons_environment(Path(home))):
                    options = {"include_dashboard": False, "runtime_env": {"env_vars": workers}}
                    _init(verbose, address="local", **options, **node_resources())
                yield
            finally:
                # Listed first: once Ray's daemons are gone, their children no longer show as ours.
                ours = _started_with(home, set(psutil.Process().children()) - others)
                ray.shutdown()
                _end(ours)
                private.forget_token()


def node_resources() -> dict[str, int]:
    """As `ray.init` takes them. Ray would count the whole machine, and start a worker for each of its cores."""
    resources, memory = {"num_cpus": private.cpus_here()}, memory_here()[0]
    if memory < psutil.virtual_memory().total:
        store = min(memory // 4, _MOST_IN_THE_OBJECT_STORE)
        resources |= {"object_store_memory": store, "_memory": memory - store}
    return resources


def short_temporary_folder() -> str:
    named = os.environ.get("RAY_TMPDIR") or tempfile.gettempdir()
    return named if len(os.fsencode(named)) <= _LONGEST_FOLDER else "/tmp"


def _init(verbose: bool, **options: Any) -> None:
    """Calls `ray.init`, and takes back its handlers for SIGTERM and for crashes, which are the program's to set."""
    handler, tracing = signal.getsignal(signal.SIGTERM), faulthandler.is_enabled()
    try:
        with environment({"RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1"}):
            ray.init(log_to_driver=verbose, logging_level="info" if verbose else "critical", **options)
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler or signal.SIG_DFL)
        if not tracing:
            faulthandler.disable()


def _started_with(home: str, children: set[psutil.Process]) -> set[psutil.Process]:
    """Ray's daemons and all below them. The caller may have started other children since, which have another home."""
    found = set()
    for child in children:
        with suppress(psutil.Error):
            if child.environ().get("HOME") == home:
                found |= {child, *child.children(recursive=True)}
    return found


def _unless_set(defaults: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in defaults.items() if name not in os.environ}


def daemons_environment(home: Path) -> dict[str, str]:
    """Keeps Ray 2.61 from asking cloud metadata services where it runs.

    It asks even with usage statistics and the dashboard off, unless this file is in its home. So Ray's
    daemons get a home of their own, and the workers get the user's back, with its model cache. Python
    still has to find what `pip install --user` put in the real one.
    """
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    return {"HOME": str(home), "PYTHONUSERBASE": site.getuserbase()}


def _token_file(home: Path) -> str:
    """Ray would otherwise write a token into the user's home."""
    path = home / "auth_token"
    path.write_text(os.urandom(32).hex())
    return str(path)


def _end(processes: set[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(list(processes), timeout=5)


def _is_this_jobs(address: str) -> bool:
    """Slurm jobs on one node share the file in which Ray leaves its address."""
    if not (job := slurm.job_id()):
        return True
    for process in psutil.process_iter(["cmdline"]):
        if f"--gcs-address={address}" in (process.info["cmdline"] or ()):
            with suppress(psutil.Error):
                if slurm.job_id(process.environ()) == job:
                    return True
    return False


def _listens(address: str) -> bool:
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=3).close()
    except (OSError, ValueError, OverflowError):
        return False
    return True
