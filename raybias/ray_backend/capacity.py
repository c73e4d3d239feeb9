"""Finds out what this machine, a running cluster or a cluster's file offers."""

import platform
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil
import ray
import yaml
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from raybias.hardware.capacity import Capacity, Node, memory_here
from raybias.hardware.devices import Gpu, ask_gpu
from raybias.hardware.gpu_types import GPU_TYPES
from raybias.ray_backend import private

_SECONDS_TO_JOIN = 600
_TYPE = "accelerator_type:"
# Our own keys among a node's Ray resources: what its GPU has answered, and its price.
_ASKED, _PRICE = "raybias:gpu", "raybias:price"


def of_this_machine() -> Capacity:
    """What a local Ray will find, without starting one."""
    (gpus, gpu_type), memory = private.gpus_here(), memory_here()[0]
    gpu = ask_gpu() if gpus else Gpu()
    node = Node(private.cpus_here(), gpus, memory, gpu.memory, gpu.bf16, gpu_type)
    return Capacity(f"this machine ({platform.machine()}, {memory / 2**30:.0f} GiB)", (node,), gpu_fault=gpu.fault)


def of_cluster(address: str, on_wait: Callable[[str], None] | None = None) -> Capacity:
    """With `on_wait`, first waits for the listed machines that `ray up` has left the head to set up."""
    config = _autoscaler_config(address)
    listed = 1 + sum(kind.get("min_workers", 0) for kind in _kinds(config) if not kind.get("resources"))
    if on_wait and len(_alive()) < listed:
        on_wait(f"Waiting up to {_SECONDS_TO_JOIN // 60} min for {listed - len(_alive())} listed machine(s) to join")
        deadline = time.monotonic() + _SECONDS_TO_JOIN
        while len(_alive()) < listed and time.monotonic() < deadline:
            time.sleep(1)
    nodes = _alive()
    asked = {node["NodeID"]: on_node(node, ask_gpu).remote() for node in nodes if node["Resources"].get("GPU")}
    alive, faults = [dict(node["Resources"]) for node in nodes], []
    for node, resources in zip(nodes, alive, strict=True):
        with suppress(KeyError, ray.exceptions.RayError):  # it has no GPU; or no raybias, which `check_nodes` says
            resources[_ASKED] = gpu = ray.get(asked[node["NodeID"]])
            faults += [f"node {node['NodeManagerHostname']}: {gpu.fault}"] if gpu.fault else []
    return replace(with_addable(f"the Ray cluster at {address}", alive, config), gpu_fault=next(iter(faults), None))


def on_node(node: Mapping[str, Any], function: Callable[..., Any]) -> Any:
    """A task for one of `ray.nodes()`. It asks for no resources, so it runs even while trials hold them all."""
    there = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
    return ray.remote(lambda *arguments: function(*arguments)).options(num_cpus=0, scheduling_strategy=there)


def of_file(config: Mapping[str, Any]) -> Capacity | None:
    """None if the file does not say what its machines have."""
    if not all(kind.get("resources") for kind in _kinds(config)):
        return None
    head = next(kind["resources"] for kind in _kinds(config) if kind["name"] == config["head_node_type"])
    return with_addable(f"cluster {config['cluster_name']}", [{**head, "node:__internal_head__": 1}], config)


def with_addable(place: str, alive: Sequence[Mapping[str, Any]], config: Mapping[str, Any]) -> Capacity:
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


def _alive() -> list[Mapping[str, Any]]:
    return [node for node in ray.nodes() if node["Alive"]]


def _kinds(config: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    prices, kinds = config.get("metadata", {}).get("dollars_an_hour"), []
    for name, kind in config.get("available_node_types", {}).items():
        price = prices.get(name) if isinstance(prices, dict) else None
        resources = kind.get("resources") and kind["resources"] | {
            _PRICE: price if type(price) in (int, float) else None
        }
        kinds.append({"max_workers": 0} | kind | {"name": name, "resources": resources})
    return kinds


def _node(resources: Mapping[str, Any]) -> Node:
    """Ray names a GPU's type and not its memory, so for a node that has not been asked, that is looked up."""
    gpu_type = next((key.removeprefix(_TYPE) for key in resources if key.startswith(_TYPE)), None)
    listed = GPU_TYPES.get(gpu_type or "")
    gpu = resources.get(_ASKED) or (Gpu(memory=listed.gib * 2**30, bf16=listed.bf16) if listed else Gpu())
    memory = resources.get("memory", 0) + resources.get("object_store_memory", 0)
    cpus, gpus = int(resources.get("CPU", 0)), int(resources.get("GPU", 0))
    return Node(cpus, gpus, memory or None, gpu.memory, gpu.bf16, gpu_type, resources.get(_PRICE))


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
