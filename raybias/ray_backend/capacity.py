"""Finds out what this machine, a running cluster or a cluster's file offers."""

import platform
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
import ray
import yaml

from raybias.ray_backend import private
from raybias.sweep.capacity import Capacity, Node

# Ray names a GPU's type and not its memory. Where a type comes in two sizes, this is the smaller.
_GPU_GIB = {
    **{"T4": 15, "P100": 16, "L4": 22.5, "A10": 22.5, "A10G": 22.5, "V100": 16, "A100-40G": 40, "L40S": 45},
    **{"A100": 40, "A100-80G": 80, "H100": 80, "H200": 140, "B200": 179},
}
_SECONDS_TO_JOIN = 600


def of_this_machine() -> Capacity:
    """What a local Ray will find, without starting one."""
    (gpus, gpu_memory), memory = private.gpus_here(), psutil.virtual_memory().total
    node = Node(private.cpus_here(), gpus, memory, gpu_memory)
    return Capacity(f"this machine ({platform.machine()}, {memory / 2**30:.0f} GiB)", (node,))


def of_cluster(address: str, on_wait: Callable[[str], None] | None = None) -> Capacity:
    """With `on_wait`, first waits for the listed machines that `ray up` has left the head to set up."""
    config = _autoscaler_config(address)
    listed = 1 + sum(kind.get("min_workers", 0) for kind in _kinds(config) if not kind.get("resources"))
    if on_wait and len(_alive()) < listed:
        on_wait(f"Waiting up to {_SECONDS_TO_JOIN // 60} min for {listed - len(_alive())} listed machine(s) to join")
        deadline = time.monotonic() + _SECONDS_TO_JOIN
        while len(_alive()) < listed and time.monotonic() < deadline:
            time.sleep(1)
    return with_addable(f"the Ray cluster at {address}", _alive(), config)


def of_file(config: Mapping[str, Any]) -> Capacity | None:
    """None if the file does not say what its machines have."""
    if not all(kind.get("resources") for kind in _kinds(config)):
        return None
    head = config["available_node_types"][config["head_node_type"]]["resources"]
    return with_addable(f"cluster {config['cluster_name']}", [{**head, "node:__internal_head__": 1}], config)


def with_addable(place: str, alive: list[Mapping[str, float]], config: Mapping[str, Any]) -> Capacity:
    """`alive` holds the Ray resources of each running node."""
    workers = [_node(resources) for resources in alive if "node:__internal_head__" not in resources]
    room = max(0, config.get("max_workers", 0) - len(workers))
    addable = [
        _node(kind["resources"]) for kind in _kinds(config) if kind.get("resources") for _ in range(kind["max_workers"])
    ]
    for node in workers:
        same = next((other for other in addable if (other.cpus, other.gpus) == (node.cpus, node.gpus)), None)
        if same:
            addable.remove(same)
    addable.sort(key=lambda node: (node.gpus, node.cpus), reverse=True)
    head = next((_node(resources).memory for resources in alive if "node:__internal_head__" in resources), None)
    return Capacity(place, tuple(map(_node, alive)), tuple(addable[:room]), head, is_cluster=True)


def _alive() -> list[Mapping[str, float]]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def _kinds(config: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    return [{"max_workers": 0} | kind for kind in config.get("available_node_types", {}).values()]


def _node(resources: Mapping[str, float]) -> Node:
    sizes = [gib * 2**30 for name, gib in _GPU_GIB.items() if f"accelerator_type:{name}" in resources]
    memory = resources.get("memory", 0) + resources.get("object_store_memory", 0)
    return Node(int(resources.get("CPU", 0)), int(resources.get("GPU", 0)), memory or None, min(sizes, default=None))


def _autoscaler_config(address: str) -> dict[str, Any]:
    """Ray 2.61 tells no driver what its autoscaler may add, but on the head the autoscaler's command names its file."""
    for process in psutil.process_iter(["cmdline"]):
        flags = dict(word.split("=", 1) for word in process.info["cmdline"] or () if "=" in word)
        same_port = flags.get("--gcs-address", "").rpartition(":")[2] == address.rpartition(":")[2]
        if same_port and "--autoscaling-config" in flags and _is_this_machine(address):
            with suppress(OSError):
                return dict(yaml.safe_load(Path(flags["--autoscaling-config"]).expanduser().read_bytes()))
    return {}


def _is_this_machine(address: str) -> bool:
    own = {entry.address for entries in psutil.net_if_addrs().values() for entry in entries}
    return address.rpartition(":")[0].strip("[]") in own | {"localhost"}
