"""How the heavy stages of building a corpus are spread over workers, without knowing of Ray."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa

from raybias.corpus.records import Document
from raybias.corpus.store import documents_per_part, read_documents, to_table
from raybias.errors import InputError
from raybias.io.storage import Location

Stage = Callable[[pa.Table], pa.Table]  # picklable; it is given one chunk at a time
# Applies a stage to each chunk, and yields the rows of the results in order, in tables of any size. `map` is one.
Mapper = Callable[[Stage, Sequence[pa.Table]], Iterator[pa.Table]]
Row = dict[str, Any]

_SENTENCES_PER_CHUNK = 10_000


@dataclass(frozen=True)
class StorageStage:
    """A stage that reads or writes at a location, so that its workers need the keys to it."""

    function: Callable[[Location, pa.Table], pa.Table]
    location: Location

    def __call__(self, chunk: pa.Table) -> pa.Table:
        return self.function(self.location, chunk)


def map_rows(mapper: Mapper, stage: Stage, chunks: Sequence[pa.Table]) -> Iterator[Row]:
    for table in mapper(stage, chunks):
        yield from table.to_pylist()


def map_documents(
    mapper: Mapper, stage: Stage, documents: Sequence[Document], stored: Location | None = None
) -> list[Row]:
    """Applies a stage to tables of documents. Workers read them from the corpus at `stored`, if they can.

    A worker that finds no corpus there, or other text than `documents`, is sent its documents instead.
    """
    part_size = documents_per_part(stored) if stored else 0
    chunks = {chunk.start: documents[chunk] for chunk in _chunks(documents, part_size)}
    results = defaultdict(list)
    if stored and part_size:
        requests = [
            pa.table({"part": [first // part_size], "first": [first], "count": [len(some)], "digest": [_digest(some)]})
            for first, some in chunks.items()
        ]
        for row in map_rows(mapper, StorageStage(partial(_on_stored, stage), stored.resolve()), requests):
            results[row.pop("chunk")].append(row)
    if unread := [to_table("documents", some, first) for first, some in chunks.items() if first not in results]:
        for row in map_rows(mapper, partial(_labelled, stage), unread):
            results[row.pop("chunk")].append(row)
    return [row for first in chunks for row in results[first]]


def _chunks(documents: Sequence[Document], part_size: int) -> Iterator[slice]:
    """Runs of documents, each within one stored part."""
    start, sentences = 0, 0
    for end, document in enumerate(documents, 1):
        sentences += len(document.spans)
        if sentences >= _SENTENCES_PER_CHUNK or end == len(documents) or (part_size and end % part_size == 0):
            yield slice(start, end)
            start, sentences = end, 0


def _on_stored(stage: Stage, folder: Location, request: pa.Table) -> pa.Table:
    [asked] = request.to_pylist()
    try:
        documents = read_documents(folder, asked["part"], asked["first"], asked["count"])
    except (OSError, InputError, pa.ArrowException):
        documents = []
    if _digest(documents) != asked["digest"]:
        return pa.table({})
    return _labelled(stage, to_table("documents", documents, asked["first"]))


def _labelled(stage: Stage, documents: pa.Table) -> pa.Table:
    """The stage's rows, each with the number of its chunk's first document."""
    rows = stage(documents)
    return rows.append_column("chunk", pa.repeat(documents["number"][0], len(rows)))


def _digest(documents: Iterable[Document]) -> str:
    return hashlib.sha256(json.dumps([(d.title, d.text, d.spans) for d in documents]).encode()).hexdigest()
