"""Signs that a corpus, though valid, would give misleading scores."""

from collections import Counter
from collections.abc import Hashable, Iterable

from raybias.corpus.copies import copy_key
from raybias.corpus.locate import locate_answer
from raybias.corpus.records import Corpus
from raybias.corpus.words import spaced

# With fewer, the 95% interval of a score near 50 is wider than 18 points each way.
SMALL_GROUP = 30


def warnings_about(corpus: Corpus) -> list[str]:
    documents, questions = corpus.documents, corpus.questions
    extractive = corpus.extractive  # its questions come with their paragraphs, which share their article's title
    causes = {
        "document(s) repeat the text of one in another split, which flatters the scores; import them again": (
            _in_two_splits((copy_key(d.text), d.split, d.id) for d in documents)
        ),
        "document(s) repeat an earlier one's text, so their facts are read more often": _repeats(
            (copy_key(d.text), d.id) for d in documents
        ),
        "document(s) share an earlier one's title, so a question cannot say which it means": _repeats(
            (spaced(d.title), d.title) for d in documents if not extractive
        ),
        'question(s) have their answer in another sentence than their "index" says, which counts from 0': _elsewhere(
            corpus
        ),
        "question(s) repeat an earlier one, and count again": _repeats(
            ((q.document_id, q.text, q.split), q.text) for q in questions
        ),
        "question(s) also stand in another split": _in_two_splits((spaced(q.text), q.split, q.text) for q in questions),
    }
    found = [f'{len(texts):,} {cause}; the first is "{texts[0]}"' for cause, texts in causes.items() if texts]
    return found + _small_groups(corpus)


def _repeats(pairs: Iterable[tuple[Hashable, str]]) -> list[str]:
    seen, repeats = set(), []
    for key, name in pairs:
        if hash(key) in seen:
            repeats.append(name)
        seen.add(hash(key))
    return repeats


def _elsewhere(corpus: Corpus) -> list[str]:
    documents = {document.id: document for document in corpus.documents}
    return [
        question.text
        for question in corpus.questions
        if question.located_by == "given"
        and question.document_id
        and locate_answer(documents[question.document_id].sentences, question.answers) not in (None, question.position)
    ]


def _in_two_splits(placed: Iterable[tuple[Hashable, str, str]]) -> list[str]:
    first: dict[int, str] = {}
    return [name for key, split, name in placed if first.setdefault(hash(key), split) != split]


def _small_groups(corpus: Corpus) -> list[str]:
    counts = Counter((q.split, corpus.group_of(q.position)) for q in corpus.questions)
    found = []
    for split in ("val", "test"):
        small = [
            f"{n} at {group}" for group in corpus.summary()["by_position"] if (n := counts[split, group]) < SMALL_GROUP
        ]
        if small and (corpus.questions_in(split) or not corpus.extractive):
            found.append(
                f"too few {split} questions to read a position's score: {', '.join(small)}; {SMALL_GROUP} would do"
            )
    return found
