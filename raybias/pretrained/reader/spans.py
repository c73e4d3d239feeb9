"""Reads texts whole or sentence by sentence, and takes the most probable span."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from itertools import islice

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view

from raybias.corpus.records import Document, Span
from raybias.corpus.rewriting.protocol import Rewrite
from raybias.corpus.text.words import occurrences
from raybias.errors import RunError
from raybias.pretrained.reader.model import SpanModel, by_length
from raybias.pretrained.reader.style import Style
from raybias.pretrained.reader.windows import Window, context_of

_QUERIES_AT_ONCE = 4096  # whose windows are held in memory, and sorted by length
_TOKENS_ON_A_CPU = 2048  # in one batch; more fall out of its cache


@dataclass(frozen=True)
class Answer:
    text: str  # empty when the reader abstains
    confidence: float  # the span's probability; for an abstention, the lowest probability of "no answer"
    position: int | None = None  # the number of the sentence that was read, from 1
    sentence: str | None = None  # as it stands in the original text
    start: int | None = None  # in the original text; None if only a rewrite has these words
    end: int | None = None
    no_answer: float = field(default=1.0, compare=False)  # its probability, in the text that the span is from


@dataclass(frozen=True)
class Query:
    question: str
    document: Document
    rewrites: Sequence[Rewrite] | None = None  # None: read the paragraph whole


@dataclass(frozen=True)
class _Best:
    """The best span among windows that share one softmax."""

    probability: float
    null: float
    part: int  # which rewrite
    span: Span


def answer_all(
    model: SpanModel, style: Style, queries: Sequence[Query], batch_size: int
) -> Iterator[tuple[Answer, Answer]]:
    """For each query the reader's answer, and the one that it gives when it may not abstain."""
    for first in range(0, len(queries), _QUERIES_AT_ONCE):
        some = queries[first : first + _QUERIES_AT_ONCE]
        framed = [_frame(model, style, query) for query in some]
        logits = iter(_logits(model, [window for parts in framed for part in parts for window in part], batch_size))
        for query, parts in zip(some, framed, strict=True):
            scored = [
                [
                    (number, window, values)
                    for window, values in zip(part, islice(logits, len(part)), strict=True)
                    if window.offsets.any()
                ]
                for number, part in enumerate(parts)
            ]
            groups = [[row for part in scored for row in part]] if style.one_softmax else scored
            yield _choose(query, [_best(group, style.max_answer_tokens) for group in groups if group], style.force)


def _frame(model: SpanModel, style: Style, query: Query) -> list[list[Window]]:
    if query.rewrites is None:
        return [model.framer.windows(query.question, query.document.text)]
    title, texts = query.document.title, [rewrite.text for rewrite in query.rewrites]
    return [
        model.framer.windows(query.question, text, context_of(style, title, texts, n)) for n, text in enumerate(texts)
    ]


def _logits(model: SpanModel, windows: Sequence[Window], batch_size: int) -> list[np.ndarray]:
    found: dict[int, np.ndarray] = {}
    model.eval()
    with torch.no_grad():
        for batch in by_length(windows, batch_size, _TOKENS_ON_A_CPU if model.encoder.device.type == "cpu" else np.inf):
            logits = model([windows[number] for number in batch])[0].cpu().numpy()
            if not np.isfinite(logits).all():
                raise RunError("the model's scores are not finite numbers")
            found |= zip(batch, logits, strict=True)
    return [found[number] for number in range(len(windows))]


def _best(rows: Sequence[tuple[int, Window, np.ndarray]], longest: int) -> _Best:
    texts = [logits[window.first : window.first + len(window.offsets)] for _, window, logits in rows]
    # Only if every window finds no answer is there none.
    null = min((logits[window.null] for _, window, logits in rows), key=np.sum)
    total = np.logaddexp.reduce(np.vstack([*texts, null]), dtype=np.float64).sum()
    candidates = []
    for (part, window, _), logits in zip(rows, texts, strict=True):
        # A token that is only a space, as SentencePiece makes them, can be no answer's edge.
        logits = np.where((window.offsets[:, 1] > window.offsets[:, 0])[:, None], logits, -np.inf)
        ends = sliding_window_view(np.concatenate([logits[:, 1], np.full(longest - 1, -np.inf)]), longest)
        scores = logits[:, :1] + ends  # (start, length - 1)
        start, more = divmod(int(scores.argmax()), longest)
        span = int(window.offsets[start, 0]), int(window.offsets[start + more, 1])
        candidates.append((scores[start, more], part, span))
    score, part, span = max(candidates, key=lambda candidate: candidate[0])
    return _Best(float(np.exp(score - total)), float(np.exp(null.sum() - total)), part, span)


def _choose(query: Query, found: list[_Best], force: bool) -> tuple[Answer, Answer]:
    if not found:
        return Answer("", 1.0), Answer("", 1.0)
    forced = _placed(query, max(found, key=lambda best: best.probability))
    if force:
        return forced, forced
    if willing := [best for best in found if best.probability >= best.null]:
        return _placed(query, max(willing, key=lambda best: best.probability)), forced
    return Answer("", min(best.null for best in found)), forced


def _placed(query: Query, best: _Best) -> Answer:
    document = query.document
    read = document.text if query.rewrites is None else query.rewrites[best.part].text
    quoted = read[slice(*best.span)]
    text, start = quoted.strip(), best.span[0] + len(quoted) - len(quoted.lstrip())
    position = document.position_at(start) if query.rewrites is None else query.rewrites[best.part].position
    answer = Answer(
        text, best.probability, position, document.text[slice(*document.spans[position - 1])], no_answer=best.null
    )
    original = start if query.rewrites is None else _in_original(document, position, read, start, text)
    return answer if original is None else replace(answer, start=original, end=original + len(text))


def _in_original(document: Document, position: int, rewrite: str, start: int, text: str) -> int | None:
    """Where the sentence has these very words; or else their last mention before it, which a rewrite draws on."""
    first, last = document.spans[position - 1]
    sentence = document.text[first:last]
    if sentence == rewrite:
        return first + start
    for theirs, ours, size in SequenceMatcher(None, rewrite, sentence, autojunk=False).get_matching_blocks():
        if theirs <= start and start + len(text) <= theirs + size:
            return first + ours + start - theirs
    places = occurrences(text, document.text)
    return max((place for place in places if place < last), default=min(places, default=None))
