"""Signs that a corpus, though valid, would give misleading scores."""

import shlex
from collections import Counter
from collections.abc import Hashable, Iterable

from raybias.corpus.copies import copy_key, join_copies
from raybias.corpus.export import import_command
from raybias.corpus.locate.indexes import doubtful_positions
from raybias.corpus.records import SPLITS, Corpus
from raybias.corpus.text.words import spaced
from raybias.errors import InputError

# With fewer, the 95% interval of a score near 50 is wider than 18 points each way.
SMALL_GROUP = 30


def refuse_spoiled(corpus: object, name: str | None) -> None:
    """Refuses a stored corpus that would give a new sweep untrue scores. Only an earlier release stores such a one.

    `corpus` is a plan's, so it may be one that is yet to be generated.
    """
    if not isinstance(corpus, Corpus) or corpus.synthetic:
        return
    if leaking := join_copies(corpus)[1]:
        cause = f"{len(leaking):,} question(s) are about a copy of a held-out document, which would flatter the scores"
    elif any(miscounted for _, miscounted in doubtful_positions(corpus, ("val", "test"))):
        cause = 'its answers stand in other sentences than their "index" said, so scores by position would be wrong'
    else:
        return
    cure = (
        f"`raybias corpus export {shlex.quote(str(name))} --out exported`, then `{import_command(corpus, 'exported')}`"
    )
    if corpus.extractive:  # an export has no offsets
        cure = "`raybias corpus squad` on its files again"
    raise InputError(f"{name}: {cause}. To repair it, run {cure}")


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
        'question(s) have an "index" that the text does not bear out; export the corpus and import it again': [
            question.text for doubted, _ in doubtful_positions(corpus, SPLITS) for question in doubted
        ],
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
