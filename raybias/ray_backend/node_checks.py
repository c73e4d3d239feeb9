"""Asks a cluster's nodes, before anything trains, whether they see what the driver sees."""

import socket
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from raybias.errors import InputError, one_line
from raybias.io.storage import Location, remove, write_bytes
from raybias.ray_backend.credentials import adopt, for_workers
from raybias.sweep.capacity import Capacity
from raybias.sweep.plan import Plan
from raybias.version import code_version

_SECONDS_TO_APPEAR = 5  # on a network file system


def check_nodes(plan: Plan, capacity: Capacity, out: Location, say: Callable[[str], None]) -> None:
    """A node that joins later is checked by the first worker that lands on it."""
    resources = plan.settings.resources
    cuda = resources.device == "cuda"
    needs = {"num_cpus": resources.cpus_per_worker, "num_gpus": resources.gpus_per_worker * cuda}
    places: list[dict[str, object]] = [
        {"num_cpus": 0, "scheduling_strategy": NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)}
        for node in ray.nodes()
        if node["Alive"] and node["Resources"].get("GPU" if cuda else "CPU")
    ]
    folders = [source.name for source in plan.sources.values() if not source.revision]
    if not places and (folders or isinstance(out, Path)):
        say("Waiting for the autoscaler's first node, to see that it shares this one's files")
        places = [dict(needs)]
    out = out.resolve()
    made = [path for path in (out, *out.parents) if not path.exists()] if isinstance(out, Path) else []
    marker = out / f".{uuid.uuid4().hex}.partial"
    try:
        write_bytes(marker, b"")
    except OSError as error:
        raise InputError(f"{out}: cannot write here: {error.strerror}") from None
    try:
        question = (str(out), marker, folders, code_version(), for_workers(out))
        problems = ray.get([ray.remote(_look).options(**place).remote(question) for place in places])
    except ray.exceptions.RayError as error:
        cause = one_line(getattr(error, "cause", error))
        raise InputError(f"a node cannot run raybias, which must be installed on all of them: {cause}") from None
    finally:
        remove(marker)
        for folder in made:
            with suppress(OSError):
                folder.rmdir()
    if problem := next(filter(None, problems), None):
        raise InputError(problem)


def _look(question: tuple[str, Location, list[str], str, object]) -> str | None:
    out, marker, folders, version, credentials = question
    node = f"node {socket.gethostname()}"
    if code_version() != version:
        return f"{node} has raybias {code_version()}, and this one has {version}; install the same on all nodes"
    adopt(credentials)
    deadline = time.monotonic() + _SECONDS_TO_APPEAR
    try:
        while not (seen := marker.is_file()) and time.monotonic() < deadline:
            time.sleep(0.5)
    except OSError as error:
        return f"{out}: {node} cannot read it: {error.strerror}"
    if not seen:
        return (
            f"{out}: {node} does not see this folder, and several nodes need shared storage; "
            "give --out or RAYBIAS_STORAGE an s3:// URI, or a path that every node mounts"
        )
    missing = next((folder for folder in folders if not Path(folder, "config.json").is_file()), None)
    return missing and f"model {missing}: {node} does not see this folder; put it on storage that every node mounts"
