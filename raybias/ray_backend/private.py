"""Uses of Ray 2.61's private interface; `remote/ssh.py` has one more. Each function says why no public call will do."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from raybias.hardware.capacity import cpus_allowed


def cpus_here() -> int:
    """The CPUs that we may use. Ray knows a container's limit, which only a started Ray tells publicly."""
    from ray._private.utils import get_num_cpus

    return min(int(get_num_cpus()), cpus_allowed())


def gpus_here() -> tuple[int, str | None]:
    """The NVIDIA GPUs that a local Ray would find, and their type. A dry run starts no Ray to ask."""
    from ray._private.accelerators import NvidiaGPUAcceleratorManager as Gpus

    visible, count = Gpus.get_current_process_visible_accelerator_ids(), Gpus.get_current_node_num_accelerators()
    count = count if visible is None else min(count, len(visible))
    return count, Gpus.get_current_node_accelerator_type() if count else None


def address_of_last_cluster() -> str | None:
    """Where `ray start` last began a cluster here. `ray.init("auto")` would wait minutes for one that was killed."""
    from ray._private.services import find_bootstrap_address

    return find_bootstrap_address(None)


@contextmanager
def loopback_only() -> Iterator[None]:
    """Keeps a new Ray on 127.0.0.1. The public variable for that is read once, when Ray is imported."""
    from ray._private import ray_constants

    before, ray_constants.ENABLE_RAY_CLUSTER = ray_constants.ENABLE_RAY_CLUSTER, False
    try:
        yield
    finally:
        ray_constants.ENABLE_RAY_CLUSTER = before


def forget_token() -> None:
    """Ray reads its token once in a process, and would offer ours to the next cluster, or that one's to ours."""
    from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

    AuthenticationTokenLoader.instance().reset_cache()


def checked_cluster_config(config: dict[str, Any]) -> dict[str, Any]:
    """A file for `ray up`, validated and with Ray's defaults. The public calls that do this also ask the cloud."""
    from ray.autoscaler._private.util import prepare_config, validate_config

    config = prepare_config(config)
    validate_config(config)
    return dict(config)


def trainer_without(callbacks: Collection[str]) -> Any:
    """A `TorchTrainer` class that lacks these of its default callbacks. No option turns them off."""
    from ray.train.torch import TorchTrainer

    class Trainer(TorchTrainer):
        def _create_default_callbacks(self) -> list[Any]:
            return [one for one in super()._create_default_callbacks() if type(one).__name__ not in callbacks]

    return Trainer
