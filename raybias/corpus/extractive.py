"""Builds a corpus from SQuAD-style files: a document for each paragraph, and each answer's span checked."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from raybias.corpus.copies import copy_key, furthest_splits
from raybias.corpus.formats.squad import Asked, Quote, read_squad
from raybias.corpus.records import NO_ANSWER, Corpus, Document, Question, Span, Split
from raybias.corpus.splits import SplitShares, draw_splits
from raybias.corpus.text.sentences import Splitter
from raybias.corpus.text.words import occurrences
from raybias.documents.lines import words
from raybias.errors import InputError

Note = Callable[[str], None]

_SLACK = 3  # characters by which an offset may miss, and still say which of several occurrences it means


def load_squad(path: Path, splitter: Splitter, note: Note, split: Split = "test") -> Corpus:
    """A document's id is its split and its number in the file, as in `test-12`."""
    return _load(path, splitter, note, split)[0]


def _load(path: Path, splitter: Splitter, note: Note, split: Split) -> tuple[Corpus, dict[str, str]]:
    """Also returns each document's article."""
    articles = {}
    documents: dict[int, Document] = {}
    questions = []
    faults: dict[str, list[str]] = {"repaired": [], "lost": [], "estimated": [], "scattered": []}
    for asked in read_squad(path):
        if asked.paragraph not in documents:
            spans = splitter.spans(asked.context, asked.title)
            documents[asked.paragraph] = Document(
                f"{split}-{asked.paragraph}", asked.title, asked.context, spans, split
            )
        document = documents[asked.paragraph]
        articles[document.id] = asked.article
        span, how = find_span(asked, document) if asked.answers else (None, "")
        faults.get(how, []).append(asked.id)
        position, answers = span and document.position_at(span[0]), asked.answers or NO_ANSWER
        questions.append(
            Question(asked.id, document.id, asked.question, answers, position, span and how, split, None, span)
        )
    if ids := faults["repaired"]:
        note(f"{path}: {len(ids):,} offset(s) missed their answer and were repaired, such as {ids[0]}")
    if ids := faults["estimated"]:
        note(f"{path}: {len(ids):,} question(s) marked start_estimated count as unlocated, and are not trained on")
    if ids := faults["scattered"]:
        note(
            f"{path}: {len(ids):,} answer(s) have spans in several sentences, such as {ids[0]}. "
            "They count as unlocated, and are not trained on"
        )
    if ids := faults["lost"]:
        note(
            f"{path}: {len(ids):,} answer(s) are not at their offset, nor in just one other place. "
            f"They count as unlocated, and are not trained on: {', '.join(ids)}"
        )
    return Corpus(tuple(documents.values()), tuple(questions)), articles


def find_span(asked: Asked, document: Document) -> tuple[Span | None, str]:
    """The answer's span, and whether it is at its "offset", "repaired", "lost", "scattered" or only "estimated"."""
    if asked.estimated:
        return None, "estimated"
    found = [(span, how) for span, how in (_find_quote(quote, asked) for quote in asked.quotes) if span]
    # MRQA lists every match of an answer's text. Taking the first would lean every table toward position 1.
    if len({document.position_at(span[0]) for span, _ in found}) > 1:
        return None, "scattered"
    return found[0] if found else (None, "lost")


def _find_quote(quote: Quote, asked: Asked) -> tuple[Span | None, str]:
    context, quoted, start = asked.context, quote.text, quote.start
    if start is not None and quote.end is not None and _is_answer(start, quote.end, quoted, asked):
        quoted = context[start : quote.end]
    if not (text := quoted.strip()):
        return None, "lost"
    stated = None if start is None or start < 0 else start + len(quoted) - len(quoted.lstrip())
    if stated is not None and context[stated : stated + len(text)].lower() == text.lower():
        return (stated, stated + len(text)), "offset"
    starts = occurrences(text, context)
    if len(starts) > 1 and stated is not None:
        starts = [start for start in starts if _could_be_meant(context[:start], stated)]
    return ((starts[0], starts[0] + len(text)), "repaired") if len(starts) == 1 else (None, "lost")


def _is_answer(start: int, end: int, quoted: str, asked: Asked) -> bool:
    """Whether a span is whole words of an answer. MRQA's text may spell them otherwise than its context does."""
    own = words(asked.context[start:end])
    around = words(asked.context[max(start - 1, 0) : end + 1])
    if start < 0 or not own or not {own[0], own[-1]} <= set(around):
        return False
    return any(
        set(own) & set(other) or "".join(own) == "".join(other) for other in map(words, (quoted, *asked.answers))
    )


def _could_be_meant(before: str, stated: int) -> bool:
    """Other tools count bytes, UTF-16 units, or line ends as they were before a conversion."""
    counts = (len(before.encode()), len(before.encode("utf-16-le")) // 2, len(before.replace("\r\n", "\n")))
    return abs(len(before) - stated) <= _SLACK or stated in counts


def build_corpus(files: Mapping[Split, Path], shares: SplitShares, splitter: Splitter, note: Note) -> Corpus:
    """Val and test, where no file gives them, are whole articles held out from the training file."""
    loaded = {split: _load(path, splitter, note, split) for split, path in files.items()}
    parts = {split: part for split, (part, _) in loaded.items()}
    furthest = furthest_splits((copy_key(d.text), split) for split, part in parts.items() for d in part.documents)
    for split, part in parts.items():
        copies = {d.id: other for d in part.documents if (other := furthest[copy_key(d.text)]) != split}
        if copies:
            parts[split] = Corpus(
                tuple(document for document in part.documents if document.id not in copies),
                tuple(question for question in part.questions if question.document_id not in copies),
            )
            others = " or ".join(sorted(set(copies.values())))
            if not parts[split].documents:
                raise InputError(f"{files[split]}: every {split} paragraph is in the {others} file too")
            note(
                f"{files[split]}: {len(copies):,} paragraph(s) are in the {others} file too, and are left out of "
                f"{split} with their {len(part.questions) - len(parts[split].questions):,} question(s)"
            )
    parts["train"] = _hold_out(parts["train"], loaded["train"][1], shares, list(files))
    corpus = Corpus(
        tuple(document for part in parts.values() for document in part.documents),
        tuple(question for part in parts.values() for question in part.questions),
    )
    if not any(question.span for question in corpus.questions_in("train")):
        raise InputError(f"{files['train']}: leaves no training question whose answer has a known place")
    return corpus


def _hold_out(corpus: Corpus, articles: Mapping[str, str], shares: SplitShares, given: Sequence[Split]) -> Corpus:
    drawn = draw_splits(((articles[d.id], copy_key(d.text)) for d in corpus.documents), shares, given)
    for split, share in {"val": shares.val_share, "test": shares.test_share}.items():
        if share and split not in (*given, *drawn.values()):
            raise InputError(
                f"--{split}-share {share} of {len(drawn):,} article(s) holds out none; raise it, or give --{split}. "
                "Articles that share a paragraph count as one"
            )
    return Corpus(
        tuple(replace(document, split=drawn[articles[document.id]]) for document in corpus.documents),
        tuple(replace(question, split=drawn[articles[question.document_id or ""]]) for question in corpus.questions),
    )
