"""Spreads the heavy stage of building a corpus over workers, with Ray Data."""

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
        from raybias.distributed.cluster import connected, running_cluster

        with connected(running_cluster()):
            yield from ray_map(work, chunks, workers)

    return mapper


def ray_map(work: Callable[[Any], Any], chunks: Sequence[Any], workers: int | None = None) -> Iterator[Any]:
    """Chunks and results pass through the driver, so no node needs to see its files."""
    import ray.data

    context = ray.data.DataContext.get_current()
    context.enable_progress_bars, context.execution_options.preserve_order = False, True
    blocks = ray.data.from_arrow_refs([ray.put(_block(chunk)) for chunk in chunks])
    pool = ray.data.TaskPoolStrategy(size=workers)
    results = blocks.map_batches(_apply, fn_args=(work,), batch_size=None, batch_format="pyarrow", compute=pool)
    for block in results.iter_batches(batch_size=None, batch_format="pyarrow"):
        for result in _contents(block):
            if isinstance(result, InputError):
                raise result
            yield result


def _apply(block: pa.Table, work: Callable[[Any], Any]) -> pa.Table:
    try:
        return pa.concat_tables([_block(work(chunk)) for chunk in _contents(block)])
    except InputError as error:  # Ray would wrap it in a traceback
        return _block(error)


def _block(value: Any) -> pa.Table:
    return pa.table({"pickled": pa.array([pickle.dumps(value)], pa.large_binary())})


def _contents(block: pa.Table) -> list[Any]:
    return [pickle.loads(cell.as_buffer()) for cell in block["pickled"]]
