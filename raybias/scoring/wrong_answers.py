"""Says whose fact each wrong answer is: its own document's, another document's, or neither's."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from raybias.corpus.records import Corpus
from raybias.scoring.answers import plain_words
from raybias.scoring.predictions import ERRORS, Prediction

_Words = tuple[str, ...]


def with_errors(predictions: Sequence[Prediction], corpus: Corpus) -> list[Prediction]:
    """Each with the sentence that holds its right answer and, if it is wrong, its kind of error.

    An answer is a document's fact if it stands there word for word. One that only repeats part of the question, or is
    the right answer with too few or too many words, is no other fact.
    """
    documents = {document.id: document for document in corpus.documents}
    wrong = {p.id: p for p in predictions if not (p.match if corpus.is_users_own else p.em)}
    said = {name: plain_words(p.prediction or "") for name, p in wrong.items()}
    said = {name: words for name, words in said.items() if words and not _is_near(words, wrong[name])}
    by_first: dict[str, set[_Words]] = {}
    for words in said.values():
        by_first.setdefault(words[0], set()).add(words)
    holders: dict[_Words, set[str | None]] = {words: set() for words in said.values()}
    for document in corpus.documents if said else ():
        text = plain_words(document.text)
        for start, word in enumerate(text):
            for words in by_first.get(word, ()):
                if text[start : start + len(words)] == words:
                    holders[words].add(document.id)

    def explained(p: Prediction) -> Prediction:
        document = documents.get(p.document_id or "")
        sentence = document.sentences[p.position - 1] if document and p.position else None
        found: Collection[str | None] = holders[said[p.id]] if p.id in said else ()
        kind = ERRORS[0 if p.document_id in found else 1 if found else 2]
        return replace(p, sentence=sentence, error=kind if p.id in wrong else None)

    return list(map(explained, predictions))


def _is_near(words: _Words, prediction: Prediction) -> bool:
    golds = list(filter(None, map(plain_words, prediction.answers)))
    return _holds(plain_words(prediction.question), words) or any(_holds(g, words) or _holds(words, g) for g in golds)


def _holds(text: _Words, words: _Words) -> bool:
    return f" {' '.join(words)} " in f" {' '.join(text)} "
