"""Spreads the heavy stage of building a corpus over workers, with Ray Data."""

import gc
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from raybias.corpus.mapper import Mapper, Stage, StorageStage
from raybias.errors import InputError, Unreachable
from raybias.hardware.devices import keeps_to_the_cpu

_CHUNKS_WORTH_RAY = 8  # with fewer, starting Ray takes longer than it saves
_REFUSAL = "refusal"  # the column in which a worker reports bad input


def spread(workers: int | None) -> Mapper:
    """Joins or starts Ray only when it is needed. With 0 workers, never; with None, for large input."""

    def mapper(stage: Stage, chunks: Sequence[pa.Table]) -> Iterator[pa.Table]:
        if workers == 0 or (workers is None and len(chunks) < _CHUNKS_WORTH_RAY):
            yield from map(stage, chunks)
            return
        from raybias.ray_backend.cluster import connected, running_cluster

        with connected(running_cluster()):
            yield from ray_map(stage, chunks, workers)

    return mapper


def ray_map(stage: Stage, chunks: Sequence[pa.Table], workers: int | None = None) -> Iterator[pa.Table]:
    """A `Mapper` on the Ray that this process is connected to. Each chunk is one block."""
    import ray.data

    from raybias.ray_backend.capacity import of_cluster
    from raybias.ray_backend.credentials import for_workers

    if not chunks:
        return
    blocks = ray.data.from_arrow(list(chunks))
    blocks.context.enable_progress_bars, blocks.context.execution_options.preserve_order = False, True
    keys = [for_workers(stage.location if isinstance(stage, StorageStage) else None)]
    address = ray.get_runtime_context().gcs_address
    cpus = max(1, int(ray.cluster_resources().get("CPU", 0)))
    # A worker has one CPU, so beside a GPU that PyTorch cannot use it would leave all other cores idle.
    on_gpus = getattr(stage, "uses_gpu", False) and not keeps_to_the_cpu() and of_cluster(address).has_gpus
    gpus = int(ray.cluster_resources().get("GPU", 0)) if on_gpus else 0
    # Actors, because each can have its next chunks queued. Between tasks, a worker waits for the driver.
    pool = ray.data.ActorPoolStrategy(
        size=min(workers or cpus, gpus or cpus, len(chunks)), max_tasks_in_flight_per_actor=3
    )
    results = blocks.map_batches(
        _Worker,
        fn_constructor_args=(stage, keys),
        batch_size=None,
        batch_format="pyarrow",
        compute=pool,
        num_cpus=1,
        num_gpus=min(gpus, 1),
    )
    for block in results.iter_batches(batch_size=None, batch_format="pyarrow"):
        if _REFUSAL in block.column_names:
            [row] = block.to_pylist()
            raise (Unreachable if row["unreachable"] else InputError)(row[_REFUSAL])
        yield block


class _Worker:
    def __init__(self, stage: Stage, keys: list[Any]) -> None:
        from raybias.ray_backend.credentials import adopt

        self._stage = stage
        for reference in keys:
            adopt(reference)

    def __call__(self, block: pa.Table) -> pa.Table:
        gc.disable()  # which would scan a chunk's many small records again and again as they pile up
        try:
            return self._stage(block)
        except InputError as error:  # Ray would wrap it in a traceback
            return pa.table({_REFUSAL: [str(error)], "unreachable": [isinstance(error, Unreachable)]})
        finally:
            gc.enable()
