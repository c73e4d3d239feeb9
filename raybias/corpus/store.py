"""A corpus on disk: `corpus.json` beside two folders of Parquet files."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from raybias.corpus.records import Corpus, Document, Question, Tally
from raybias.errors import InputError, one_line
from raybias.io.destinations import Claim, Staging, claim_folder, holds, staging
from raybias.io.storage import Location, local_copy, names_in, read_stored, write_json

FORMAT = 1
MANIFEST = "corpus.json"
_PART = r"(0|[1-9]\d*)\.parquet"
_ROWS_PER_PART, _ROWS_AT_ONCE = 50_000, 1_000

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
            "source": pa.string(),
            "paraphrases": pa.list_(pa.string()),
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
            "generator": pa.string(),
            "span": pa.list_(pa.int32()),
        }
    ),
}


@dataclass(frozen=True)
class Part:
    """Some of a corpus's rows, ready to be written."""

    files: dict[str, bytes]  # Parquet, by table
    tally: Tally


def make_part(
    documents: Sequence[Document], questions: Sequence[Question], first_document: int, first_question: int
) -> Part:
    files = {
        "documents": _parquet("documents", documents, first_document),
        "questions": _parquet("questions", questions, first_question),
    }
    return Part(files, Tally().add_documents(documents, first_document).add_questions(questions, first_question))


def save_corpus(corpus: Corpus, folder: Claim | Location, source: dict[str, Any]) -> None:
    starts = range(0, max(len(corpus.documents), len(corpus.questions), 1), _ROWS_PER_PART)
    rows = (slice(start, start + _ROWS_PER_PART) for start in starts)
    with new_corpus(folder, corpus.splitting | source, corpus.synthetic) as (staged, tally):
        for number, some in enumerate(rows):
            part = make_part(corpus.documents[some], corpus.questions[some], some.start, some.start)
            tally.add(part.tally)
            for name, content in part.files.items():
                (staged.local / name / f"{number}.parquet").write_bytes(content)


@contextmanager
def new_corpus(folder: Claim | Location, source: dict[str, Any], synthetic: bool) -> Iterator[tuple[Staging, Tally]]:
    """Yields a place for a corpus's parts and a tally to add them to, and then publishes it with its manifest.

    At a plain location, it replaces a corpus that raybias wrote, and nothing else.
    """
    claim = folder if isinstance(folder, Claim) else claim_folder(folder, (MANIFEST,), overwrite=True)
    tally = Tally()
    with staging(claim) as staged:
        for name in SCHEMAS:
            (staged.local / name).mkdir()
        yield staged, tally
        write_json(staged.local / MANIFEST, {"format": FORMAT, "source": source, **tally.summary(synthetic)})


def read_manifest(folder: Location) -> dict[str, Any]:
    if not folder.exists():
        raise InputError(f"{folder}: no such corpus folder")
    if not holds(folder, MANIFEST):
        raise InputError(f"{folder}: is not a corpus (no {MANIFEST}); build one with `raybias corpus import`")
    return read_stored(folder / MANIFEST, FORMAT)


def load_corpus(folder: Location) -> Corpus:
    manifest = read_manifest(folder)
    with local_copy(folder) as local:
        corpus = Corpus(tuple(_documents(local)), tuple(_questions(local)), **_facts(manifest))
    _check_fingerprint(folder, manifest, corpus.fingerprint)
    return corpus


def load_for_scoring(folder: Location) -> Corpus:
    """Without its training questions, which are checked and never held."""
    manifest, held_out = read_manifest(folder), []
    synthetic = bool(manifest.get("synthetic"))

    def keeping(questions: Iterator[Question]) -> Iterator[Question]:
        for question in questions:
            if question.split != "train":
                held_out.append(question)
            yield question

    with local_copy(folder) as local:
        documents = tuple(_documents(local))
        tally = Tally().add_documents(documents).add_questions(keeping(_questions(local)))
    pa.default_memory_pool().release_unused()
    _check_fingerprint(folder, manifest, tally.summary(synthetic)["fingerprint"])
    return Corpus(documents, tuple(held_out), **_facts(manifest))


def documents_per_part(folder: Location) -> int:
    """How many documents the first part holds. Every part but the last holds as many."""
    first = folder / "documents/0.parquet"
    return pq.read_metadata(pa.BufferReader(first.read_bytes())).num_rows if first.is_file() else 0


def read_documents(folder: Location, part: int, first: int, count: int) -> list[Document]:
    """Some consecutive documents of one part, unchecked against the fingerprint."""
    content = pa.BufferReader((folder / f"documents/{part}.parquet").read_bytes())
    wanted = [("number", ">=", first), ("number", "<", first + count)]
    table = pq.read_table(content, schema=SCHEMAS["documents"], filters=wanted)
    return [_document(row) for row in table.drop_columns("number").to_pylist()]


def to_table(name: str, rows: Sequence[Document | Question], first: int) -> pa.Table:
    """Documents or questions as they are stored, numbered from `first`."""
    columns = {column: [getattr(row, column) for row in rows] for column in SCHEMAS[name].names[1:]}
    return pa.table({"number": range(first, first + len(rows))} | columns, SCHEMAS[name])


def _facts(manifest: dict[str, Any]) -> dict[str, Any]:
    splitting = {
        key: value for key, value in manifest["source"].items() if key in ("language", "pipeline", "published")
    }
    return {"synthetic": bool(manifest.get("synthetic")), **splitting}


def _check_fingerprint(folder: Location, manifest: dict[str, Any], found: str) -> None:
    if found != manifest.get("fingerprint"):
        raise InputError(f"{folder}: its files do not match the fingerprint in {MANIFEST}; build it again")


def _documents(folder: Path) -> Iterator[Document]:
    return map(_document, _rows(folder, "documents"))


def _document(row: dict[str, Any]) -> Document:
    spans, paraphrases = tuple(map(tuple, row.pop("spans"))), tuple(row.pop("paraphrases") or ())
    return Document(spans=spans, paraphrases=paraphrases, **row)


def _questions(folder: Path) -> Iterator[Question]:
    for row in _rows(folder, "questions"):
        yield Question(answers=tuple(row.pop("answers")), span=tuple(row.pop("span") or ()) or None, **row)


def _parquet(name: str, rows: Sequence[Document | Question], first: int) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(to_table(name, rows, first), sink)
    return bytes(sink.getvalue())


def _rows(folder: Path, name: str) -> Iterator[dict[str, Any]]:
    try:
        parts = [str(folder / name / part) for part in names_in(folder / name) if re.fullmatch(_PART, part)]
        table = pq.read_table(parts, schema=SCHEMAS[name]) if parts else SCHEMAS[name].empty_table()
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{folder / name}: cannot be read: {one_line(error)}") from None
    for batch in table.sort_by("number").drop_columns("number").to_batches(_ROWS_AT_ONCE):
        yield from batch.to_pylist()
