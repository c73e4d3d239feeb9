"""Finds the first sentences that look most like a question and do not answer it."""

from collections.abc import Iterator, Sequence

import numpy as np

from raybias.corpus.records import Question
from raybias.corpus.text.words import spaced
from raybias.documents.lines import words

NEAREST = 5
_SCORES_AT_ONCE = 20_000_000


def nearest_without_answer(questions: Sequence[Question], sentences: Sequence[str]) -> Iterator[list[int]]:
    """For each question, the numbers of up to five sentences, the closest by TF-IDF first."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectorizer = TfidfVectorizer(analyzer=words, dtype=np.float32)
    index = vectorizer.fit_transform(sentences).T.tocsr()
    plain, rows = [spaced(sentence) for sentence in sentences], max(1, _SCORES_AT_ONCE // len(sentences))
    for first in range(0, len(questions), rows):
        some = questions[first : first + rows]
        scores = (vectorizer.transform([question.text for question in some]) @ index).toarray()
        for question, own in zip(some, scores, strict=True):
            found: list[int] = []
            while len(found) < NEAREST and own[best := int(own.argmax())] > 0:
                own[best] = 0
                if not holds_answer(question, sentences[best], plain[best]):
                    found.append(best)
            yield found


def holds_answer(question: Question, sentence: str, plain: str | None = None) -> bool:
    return any(answer in sentence or spaced(answer) in (plain or spaced(sentence)) for answer in question.answers)
