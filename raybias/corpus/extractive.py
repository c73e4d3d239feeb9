"""Builds a corpus from SQuAD-style files: a document for each paragraph, and each answer's span checked."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from raybias.corpus.copies import copy_key, furthest_splits
from raybias.corpus.reading.squad import Asked, read_squad
from raybias.corpus.records import NO_ANSWER, Corpus, Document, Question, Span, Split
from raybias.corpus.sentences import Splitter
from raybias.corpus.splits import SplitShares, draw_splits
from raybias.corpus.words import occurrences
from raybias.errors import InputError

Note = Callable[[str], None]

_SLACK = 3  # characters by which an offset may miss, and still say which of several occurrences it means


def load_squad(path: Path, splitter: Splitter, note: Note, split: Split = "test") -> Corpus:
    """A document's id is its split and its number in the file, as in `test-12`."""
    documents: dict[int, Document] = {}
    questions = []
    faults: dict[str, list[str]] = {"repaired": [], "lost": [], "estimated": []}
    for asked in read_squad(path):
        if asked.paragraph not in documents:
            spans = splitter.spans(asked.context, asked.title)
            documents[asked.paragraph] = Document(
                f"{split}-{asked.paragraph}", asked.title, asked.context, spans, split
            )
        document = documents[asked.paragraph]
        span, how = find_span(asked) if asked.answers else (None, "")
        faults.get(how, []).append(asked.id)
        position, answers = span and document.position_at(span[0]), asked.answers or NO_ANSWER
        questions.append(
            Question(asked.id, document.id, asked.question, answers, position, span and how, split, None, span)
        )
    if ids := faults["repaired"]:
        note(f"{path}: {len(ids):,} offset(s) missed their answer and were repaired, such as {ids[0]}")
    if ids := faults["estimated"]:
        note(f"{path}: {len(ids):,} question(s) marked start_estimated count as unlocated, and are not trained on")
    if ids := faults["lost"]:
        note(
            f"{path}: {len(ids):,} answer(s) are not at their offset, nor in just one other place. "
            f"They count as unlocated, and are not trained on: {', '.join(ids)}"
        )
    return Corpus(tuple(documents.values()), tuple(questions))


def find_span(asked: Asked) -> tuple[Span | None, str]:
    """The first answer's span, and whether it is at its "offset", "repaired", "lost" or only "estimated"."""
    if asked.estimated:
        return None, "estimated"
    context, quoted = asked.context, asked.quoted or ""
    text = quoted.strip()
    stated = None if asked.start is None or asked.start < 0 else asked.start + len(quoted) - len(quoted.lstrip())
    if stated is not None and context[stated : stated + len(text)].lower() == text.lower():
        return (stated, stated + len(text)), "offset"
    starts = occurrences(text, context)
    if len(starts) > 1 and stated is not None:
        starts = [start for start in starts if _could_be_meant(context[:start], stated)]
    return ((starts[0], starts[0] + len(text)), "repaired") if len(starts) == 1 else (None, "lost")


def _could_be_meant(before: str, stated: int) -> bool:
    """Other tools count bytes, UTF-16 units, or line ends as they were before a conversion."""
    counts = (len(before.encode()), len(before.encode("utf-16-le")) // 2, len(before.replace("\r\n", "\n")))
    return abs(len(before) - stated) <= _SLACK or stated in counts


def build_corpus(files: Mapping[Split, Path], shares: SplitShares, splitter: Splitter, note: Note) -> Corpus:
    """Val and test, where no file gives them, are whole articles held out from the training file."""
    parts = {split: load_squad(path, splitter, note, split) for split, path in files.items()}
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
    parts["train"] = _hold_out(parts["train"], shares, list(files))
    corpus = Corpus(
        tuple(document for part in parts.values() for document in part.documents),
        tuple(question for part in parts.values() for question in part.questions),
    )
    if not any(question.span for question in corpus.questions_in("train")):
        raise InputError(f"{files['train']}: leaves no training question whose answer has a known place")
    return corpus


def _hold_out(corpus: Corpus, shares: SplitShares, given: Sequence[Split]) -> Corpus:
    articles = {document.id: document.title or document.text for document in corpus.documents}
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
