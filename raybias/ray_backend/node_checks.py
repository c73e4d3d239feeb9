"""Asks a cluster's nodes, before anything trains, whether they see what the driver sees."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import ray

from raybias.doctor import node as checks
from raybias.doctor.node import Check
from raybias.errors import InputError, Stopped, one_line
from raybias.hardware.capacity import Capacity
from raybias.hardware.resources import Resources
from raybias.io.storage import Location
from raybias.ray_backend.capacity import on_node
from raybias.ray_backend.credentials import adopt, for_workers
from raybias.sweep.planning.plan import Plan
from raybias.version import code_version


def check_nodes(plan: Plan, capacity: Capacity, out: Location, say: Callable[[str], None]) -> None:
    """If no node for a trial is running, waits for the autoscaler's first, which stands for those that follow."""
    resources = plan.settings.resources
    cuda = resources.device == "cuda"
    if not any(node.workers(resources, cuda) for node in capacity.running):
        say("Waiting for the autoscaler's first node, to check it")
        with reserved(resources, 1, 60 * resources.wait_minutes) as came:
            if not came:
                raise Stopped(f"no node came in {resources.wait_minutes:g} minutes; see `ray monitor` for why")
    nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("GPU" if cuda else "CPU")]
    folders = [source.name for source in plan.sources.values() if not source.revision]
    for check in look_at(nodes, out, folders):
        if check.status == "failed" and (cuda or check.name != "gpu"):
            raise InputError(check.detail)


@contextmanager
def reserved(resources: Resources, workers: int, seconds: float) -> Iterator[bool]:
    """Holds room for so many workers, which makes an autoscaler start nodes. Yields whether it came in time."""
    group = ray.util.placement_group([resources.of_a_worker()] * workers)
    try:
        yield bool(group.wait(seconds))
    finally:
        ray.util.remove_placement_group(group)


def look_at(nodes: Sequence[Any], out: Location, folders: Sequence[str], hub_model: str | None = None) -> list[Check]:
    """`nodes` are from `ray.nodes()`."""
    with ExitStack() as stack:
        found: list[Check] = []
        try:
            marker = stack.enter_context(checks.marker_in(out.resolve()))
        except OSError as error:
            marker, advice = None, "name another place with --out or RAYBIAS_STORAGE"
            found.append(Check("storage", "failed", f"{out}: cannot write here: {error.strerror}; {advice}"))
        question = (code_version(), marker, folders, hub_model, [for_workers(out)])
        asked = [on_node(node, _look).remote(bool(node["Resources"].get("GPU")), *question) for node in nodes]
        for node, answer in zip(nodes, asked, strict=True):
            try:
                found += ray.get(answer)
            except ray.exceptions.RayError as error:
                name, cause = node["NodeManagerHostname"], one_line(getattr(error, "cause", error))
                said = f"node {name} cannot run raybias, which must be installed alike on all of them: {cause}"
                found.append(Check("version", "failed", said, name))
        return found


def _look(
    gpu: bool, version: str, marker: Location | None, folders: Sequence[str], hub_model: str | None, keys: list[Any]
) -> list[Check]:
    adopt(*keys)
    found = [checks.check_version(version), checks.check_gpu(gpu), *map(checks.check_model_folder, folders)]
    found += [checks.check_storage(marker)] if marker else []
    return found + ([checks.check_hub(hub_model)] if hub_model else [])
