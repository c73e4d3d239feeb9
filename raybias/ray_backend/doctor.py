"""`raybias doctor`: checks every node, and then trains a small model on workers started as a trial's are."""

import faulthandler
import gc
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import asdict
from typing import Any

import ray.train

from raybias.doctor.node import Check
from raybias.hardware.capacity import Capacity
from raybias.hardware.resources import Resources
from raybias.io.storage import scratch_folder
from raybias.ray_backend.credentials import for_workers
from raybias.ray_backend.executor import RayExecutor
from raybias.ray_backend.node_checks import look_at, reserved
from raybias.ray_backend.workers import on_workers, set_up_worker
from raybias.sweep.folder import storage_root

_SECONDS_FOR_NEW_NODES, _SECONDS_FOR_ROOM, _SECONDS_TO_TRAIN = 1200, 20, 300
_REINSTALL = "install the versions in constraints.txt"
# In the order in which the workers report, with what to do if they end there.
_ADVICE = {
    "collective": "let the nodes reach each other on every port, or name their interface in NCCL_SOCKET_IFNAME",
    "kernels": _REINSTALL,
    "flash-attn": "remove it",
    "liger-kernel": "remove it",
    "zero-3": f"{_REINSTALL}, and see whether another program is using the GPUs",
    "memory": _REINSTALL,
}


def examine(model: str, say: Callable[[str], None]) -> Iterator[Check]:
    """`model` is a hub id, or a folder's absolute path."""
    with closing(RayExecutor(verbose=True)) as executor:
        capacity = executor.capacity(say)
        say(f"Checking {capacity}")
        executor.start()
        if starts := capacity.has_gpus and any(node.gpus for node in capacity.addable):
            say("Waiting for the autoscaler to start every GPU node, which costs what they cost")
        resources = _everywhere(capacity)
        with reserved(
            resources, resources.workers or 1, _SECONDS_FOR_NEW_NODES if starts else _SECONDS_FOR_ROOM
        ) as free:
            if starts and not free:
                yield Check("nodes", "failed", "not all GPU nodes came, or they are in use; see `ray monitor`", None)
            folders, nodes = [model] * model.startswith("/"), [node for node in ray.nodes() if node["Alive"]]
            yield from look_at(nodes, storage_root(), folders, None if folders else model)
        if free:
            yield from _on_workers(_everywhere(executor.capacity()))  # whose new nodes can now be asked
        else:
            yield from (Check(name, "skipped", "no workers are free; see `ray status`", None) for name in _ADVICE)


def _everywhere(capacity: Capacity) -> Resources:
    """A worker on each GPU. Without any, one on each node, and two if there is room."""
    if capacity.has_gpus:
        return Resources(device="cuda", workers=sum(node.workers(Resources(), True) for node in capacity.nodes) or 1)
    cpus = [node.cpus for node in capacity.running if node.cpus]
    return Resources(device="cpu", workers=max(1, len(cpus), min(2, sum(cpus))))


def _on_workers(resources: Resources) -> Iterator[Check]:
    left = list(_ADVICE)
    config = {"resources": resources, "credentials": for_workers(storage_root())}
    with scratch_folder() as scratch:
        for message in on_workers(_work, config, "doctor", "SPREAD", scratch):
            if "check" in message:
                left.remove(message["check"]["name"])
                yield Check(**message["check"])
            elif "failure" in message and left:
                name = left.pop(0)
                yield Check(name, "failed", f"{message['failure']['cause']}; {_ADVICE[name]}", None)
    yield from (Check(name, "skipped", "the workers ended before it", None) for name in left)


def _work(config: dict[str, Any]) -> None:
    faulthandler.dump_traceback_later(_SECONDS_TO_TRAIN, exit=True)  # which also ends a worker that hangs in NCCL
    device = set_up_worker(config, deepspeed=True)
    from raybias.doctor.training import training_checks

    gc.enable()
    for check in training_checks(device):
        ray.train.report({"check": asdict(check)})
    faulthandler.cancel_dump_traceback_later()
