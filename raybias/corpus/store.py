"""A corpus on disk: `corpus.json` beside two folders of Parquet files."""

from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from raybias.corpus.records import Corpus, Document, Question
from raybias.errors import InputError, one_line
from raybias.storage import Location, check_destination, local_copy, new_folder, read_stored, write_json

FORMAT = 1
MANIFEST = "corpus.json"

# `number` restores the order of rows, which parallel writers do not keep.
SCHEMAS = {
    "documents": pa.schema(
        {
            "number": pa.int64(),
            "id": pa.string(),
            "title": pa.string(),
            "text": pa.string(),
            "spans": pa.list_(pa.list_(pa.int32())),
            "split": pa.string(),
        }
    ),
    "questions": pa.schema(
        {
            "number": pa.int64(),
            "id": pa.string(),
            "document_id": pa.string(),
            "text": pa.string(),
            "answers": pa.list_(pa.string()),
            "position": pa.int32(),
            "located_by": pa.string(),
            "split": pa.string(),
        }
    ),
}


def check_corpus_destination(folder: Location, overwrite: bool) -> None:
    check_destination(folder, overwrite=overwrite, entries={MANIFEST, *SCHEMAS}, marker=MANIFEST)


def to_table(name: str, numbered: Iterable[tuple[int, Document | Question]]) -> pa.Table:
    rows = [{"number": n} | {f.name: getattr(row, f.name) for f in fields(row)} for n, row in numbered]
    return pa.Table.from_pylist(rows, SCHEMAS[name])


def save_corpus(corpus: Corpus, folder: Location, source: dict[str, Any]) -> None:
    with new_folder(folder) as scratch:
        for name in SCHEMAS:
            (scratch / name).mkdir()
            pq.write_table(to_table(name, enumerate(getattr(corpus, name))), scratch / name / "0.parquet")
        write_manifest(corpus, scratch, source)


def write_manifest(corpus: Corpus, folder: Path, source: dict[str, Any]) -> None:
    write_json(folder / MANIFEST, {"format": FORMAT, "source": source, **corpus.summary()})


def load_corpus(folder: Location) -> Corpus:
    if not folder.exists():
        raise InputError(f"{folder}: no such corpus folder")
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder}: is not a corpus (no {MANIFEST}); build one with `raybias corpus import`")
    manifest = read_stored(folder / MANIFEST, FORMAT)
    with local_copy(folder) as local:
        corpus = read_tables(local, synthetic=bool(manifest.get("synthetic")))
    if corpus.fingerprint != manifest.get("fingerprint"):
        raise InputError(f"{folder}: its files do not match the fingerprint in {MANIFEST}; build it again")
    return corpus


def read_tables(folder: Path, *, synthetic: bool) -> Corpus:
    documents = tuple(Document(spans=tuple(map(tuple, row.pop("spans"))), **row) for row in _rows(folder, "documents"))
    questions = tuple(Question(answers=tuple(row.pop("answers")), **row) for row in _rows(folder, "questions"))
    return Corpus(documents, questions, synthetic)


def _rows(folder: Path, name: str) -> list[dict[str, Any]]:
    try:
        table = pq.read_table(folder / name, schema=SCHEMAS[name])
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{folder / name}: cannot be read: {one_line(error)}") from None
    return table.sort_by("number").drop_columns("number").to_pylist()
