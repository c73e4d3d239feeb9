"""Saves a corpus whose parts are made by workers. They write the files themselves where they see the destination."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from raybias.corpus.mapper import Mapper, Row, StorageStage, map_rows
from raybias.corpus.records import Tally
from raybias.corpus.store import SCHEMAS, Part, new_corpus
from raybias.errors import InputError
from raybias.io.destinations import Claim
from raybias.io.storage import Location, flush, remove, write_bytes

_SIGN = ".workers.partial"  # a worker that sees this file sees the driver's folder
_QUESTION_KEY = {"split": pa.string(), "position": pa.int32(), "located_by": pa.string(), "generator": pa.string()}
_FILE = pa.struct({"name": pa.string(), "sha256": pa.string(), "content": pa.large_binary()})  # no content once written
_RESULT = pa.schema(
    {
        "files": pa.list_(_FILE),
        "documents": pa.map_(pa.string(), pa.int64()),
        "lengths": pa.map_(pa.int64(), pa.int64()),
        "questions": pa.list_(pa.struct(_QUESTION_KEY | {"count": pa.int64()})),
        "without_document": pa.int64(),
        "unanswerable": pa.int64(),
        "paraphrases": pa.int64(),
        "digest": pa.string(),  # too large for an integer column
    }
)


def save_in_parallel(
    make: Callable[[range], Part],
    ranges: Sequence[range],
    folder: Claim | Location,
    source: dict[str, Any],
    mapper: Mapper,
) -> None:
    """Saves a synthetic corpus, with one part for each range."""
    requests = [pa.table({"part": [n], "start": [some.start], "stop": [some.stop]}) for n, some in enumerate(ranges)]
    with new_corpus(folder, source, synthetic=True) as (staged, tally):
        write_bytes(staged.shared / _SIGN, b"")
        for row in map_rows(mapper, StorageStage(partial(_make_and_write, make), staged.shared), requests):
            for file in row.pop("files"):
                if file["content"] is None:
                    staged.digests[file["name"]] = file["sha256"]
                else:
                    write_bytes(staged.local / file["name"], file["content"])
            tally.add(_as_tally(row))
        remove(staged.shared / _SIGN)


def _make_and_write(make: Callable[[range], Part], folder: Location, request: pa.Table) -> pa.Table:
    [asked] = request.to_pylist()
    part, files = make(range(asked["start"], asked["stop"])), []
    for table in SCHEMAS:
        name, content = f"{table}/{asked['part']}.parquet", part.files[table]
        unwritten = None if _try_writing(folder, name, content) else content
        files.append({"name": name, "sha256": hashlib.sha256(content).hexdigest(), "content": unwritten})
    return pa.Table.from_pylist([{"files": files, **_as_row(part.tally)}], _RESULT)


def _try_writing(folder: Location, name: str, content: bytes) -> bool:
    """After a failure the driver writes the file, and reports the failure if it meets it too."""
    with suppress(OSError, InputError):
        if (folder / _SIGN).is_file():
            path = folder / name
            if isinstance(path, Path):  # in place, so that a killed worker leaves no scratch file to be published
                path.write_bytes(content)
                flush(path)
            else:
                write_bytes(path, content)
            return True
    return False


def _as_row(tally: Tally) -> Row:
    questions = [dict(zip(_QUESTION_KEY, key, strict=True), count=count) for key, count in tally.questions.items()]
    return vars(tally) | {"questions": questions, "digest": str(tally.digest)}


def _as_tally(row: Row) -> Tally:
    questions = Counter({tuple(one[name] for name in _QUESTION_KEY): one["count"] for one in row["questions"]})
    decoded: Row = {name: Counter(dict(row[name])) for name in ("documents", "lengths")}
    decoded |= {"questions": questions, "digest": int(row["digest"])}
    return Tally(**row | decoded)
