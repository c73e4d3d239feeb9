"""The heavy stage of an import, which workers share: cutting sentences and locating answers."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from raybias.corpus.locate.in_document import Query, locate
from raybias.corpus.mapper import Mapper, map_rows
from raybias.corpus.records import Span
from raybias.corpus.text.sentences import Splitter

Text = tuple[str, str, tuple[Span, ...] | None]  # a document's title and text, and its sentences if they were given
Asked = tuple[int | None, str, tuple[str, ...]]  # a question's document in its group, if known; its text and answers
Place = tuple[int | None, int | None, str | None]  # its document in its group, its position, and how it was located

_SPANS = pa.list_(pa.list_(pa.int32()))
_TEXT = pa.struct({"title": pa.string(), "text": pa.string(), "spans": _SPANS})
_ASKED = pa.struct({"document": pa.int32(), "text": pa.string(), "answers": pa.list_(pa.string())})
_PLACE = pa.struct({"document": pa.int32(), "position": pa.int32(), "located_by": pa.string()})
_WORK = pa.schema({"documents": pa.list_(_TEXT), "questions": pa.list_(_ASKED)})
_ANALYSED = pa.schema({"spans": pa.list_(_SPANS), "places": pa.list_(_PLACE)})


class Work(NamedTuple):
    """One row or one file's passages, with the questions to locate there."""

    documents: list[Text]
    questions: list[Asked]


def analyse_chunks(
    splitter: Splitter, encoder: str | None, chunks: Iterable[Sequence[Work]], mapper: Mapper
) -> Iterator[tuple[list[tuple[Span, ...]], list[Place]]]:
    """For each `Work`, in order: its documents' sentences and its questions' places."""
    tables = [_table(chunk, _WORK) for chunk in chunks]
    for row in map_rows(mapper, partial(_analyse_table, splitter, encoder), tables):
        yield [_spans(own) for own in row["spans"]], [tuple(place.values()) for place in row["places"]]


def _analyse_table(splitter: Splitter, encoder: str | None, table: pa.Table) -> pa.Table:
    chunk = [
        Work(
            [(d["title"], d["text"], _spans(d["spans"] or ())) for d in row["documents"]],
            [(q["document"], q["text"], tuple(q["answers"])) for q in row["questions"]],
        )
        for row in table.to_pylist()
    ]
    return _table(_analyse(splitter, encoder, chunk), _ANALYSED)


def _table(rows: Iterable[tuple[object, ...]], schema: pa.Schema) -> pa.Table:
    return pa.Table.from_struct_array(pa.array([tuple(row) for row in rows], pa.struct(schema)))


def _spans(pairs: Iterable[list[int]]) -> tuple[Span, ...]:
    return tuple((start, end) for start, end in pairs)


def _analyse(
    splitter: Splitter, encoder: str | None, chunk: Sequence[Work]
) -> list[tuple[list[tuple[Span, ...]], list[Place]]]:
    all_spans, queries, candidates = [], [], []
    for documents, questions in chunk:
        spans = [given or splitter.spans(text, title) for title, text, given in documents]
        all_spans.append(spans)
        sentences = [[text[a:b] for a, b in own] for (_, text, _), own in zip(documents, spans, strict=True)]
        places = [[(number, k) for k in range(1, len(own) + 1)] for number, own in enumerate(spans)]
        whole, anywhere = [s for own in sentences for s in own], [place for own in places for place in own]
        for number, text, answers in questions:
            searched = whole if number is None else sentences[number]
            queries.append(Query(documents[number or 0][0], searched, text, answers))
            candidates.append((number, anywhere if number is None else places[number]))
    found = iter(
        [
            (*where[position - 1], how) if position else (number, None, None)
            for (number, where), (position, how) in zip(candidates, locate(queries, encoder), strict=True)
        ]
    )
    return [(spans, [next(found) for _ in work.questions]) for work, spans in zip(chunk, all_spans, strict=True)]
