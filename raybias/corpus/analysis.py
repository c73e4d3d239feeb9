"""The heavy stage of an import, which workers share: cutting sentences and locating answers."""

from collections.abc import Sequence
from typing import NamedTuple

from raybias.corpus.locate import Query, locate
from raybias.corpus.records import Span
from raybias.corpus.sentences import Splitter

Text = tuple[str, str, tuple[Span, ...] | None]  # a document's title and text, and its sentences if they were given
Asked = tuple[int | None, str, tuple[str, ...]]  # a question's document in its group, if known; its text and answers
Place = tuple[int | None, int | None, str | None]  # its document in its group, its position, and how it was located


class Work(NamedTuple):
    """One row or one file's passages, with the questions to locate there."""

    documents: list[Text]
    questions: list[Asked]


def analyse(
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
