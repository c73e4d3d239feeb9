"""Spreads the heavy stage of building a corpus over workers, with Ray Data."""

import gc
import pickle
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from raybias.corpus.mapping import Mapper
from raybias.errors import InputError

_CHUNKS_WORTH_RAY = 8  # with fewer, starting Ray takes longer than it saves


def spread(workers: int | None) -> Mapper:
    """Joins or starts Ray only when it is needed. With 0 workers, never; with None, for large input."""

    def mapper(work: Callable[[Any], Any], chunks: Sequence[Any]) -> Iterator[Any]:
        if workers == 0 or (workers is None and len(chunks) < _CHUNKS_WORTH_RAY):
            yield from map(work, chunks)
            return
        from raybias.ray_backend.cluster import connected, running_cluster

        with connected(running_cluster()):
            yield from ray_map(work, chunks, workers)

    return mapper


def ray_map(work: Callable[[Any], Any], chunks: Sequence[Any], workers: int | None = None) -> Iterator[Any]:
    """Chunks and results pass through the driver, so no node needs to see its files."""
    import ray.data

    if not chunks:
        return
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars, context.execution_options.preserve_order = False, True
    blocks = ray.data.from_arrow_refs([ray.put(_block(chunk)) for chunk in chunks])
    cpus = max(1, int(ray.cluster_resources().get("CPU", 0)))
    # Actors, because each can have its next chunks queued. Between tasks, a worker waits for the driver.
    pool = ray.data.ActorPoolStrategy(size=min(workers or cpus, cpus, len(chunks)), max_tasks_in_flight_per_actor=3)
    results = blocks.map_batches(
        _Worker, fn_constructor_args=(work,), batch_size=None, batch_format="pyarrow", compute=pool, num_cpus=1
    )
    for block in results.iter_batches(batch_size=None, batch_format="pyarrow"):
        for result in _contents(block):
            if isinstance(result, InputError):
                raise result
            yield result


class _Worker:
    def __init__(self, work: Callable[[Any], Any]) -> None:
        self._work = work

    def __call__(self, block: pa.Table) -> pa.Table:
        gc.disable()  # which would scan a chunk's many small records again and again as they pile up
        try:
            return pa.concat_tables([_block(self._work(chunk)) for chunk in _contents(block)])
        except InputError as error:  # Ray would wrap it in a traceback
            return _block(error)
        finally:
            gc.enable()


def _block(value: Any) -> pa.Table:
    return pa.table({"pickled": pa.array([pickle.dumps(value)], pa.large_binary())})


def _contents(block: pa.Table) -> list[Any]:
    return [pickle.loads(cell.as_buffer()) for cell in block["pickled"]]
