"""Questions beside the documents: general ones, and ones that they cannot answer. All are model-written."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from raybias.corpus.default_models import ENCODER
from raybias.corpus.records import Document, Question, join_sentences
from raybias.corpus.text.embeddings import embed
from raybias.documents.lines import words
from raybias.recipes.recite.requests import Example, Requests, examples_from

REPLY_TOKENS = 24  # of a general reply, that are scored
# The cosine with a sentence from which the documents may answer a question. Such a one is neither declined nor scored.
MAY_BE_ANSWERED = 0.4
_FOLDER = Path(__file__).parent
_WORDINGS = 3  # that are made up for each question to decline
_HELD_OUT = 6  # one question about documents in so many is only ever scored


def general_questions() -> list[str]:
    return _lines("general.txt")


def general_test() -> dict[str, list[str]]:
    """Each question, with the words of which a right reply holds one."""
    return {question: answers for question, *answers in (line.split("\t") for line in _lines("general_test.tsv"))}


def about_documents(held_out: bool) -> list[str]:
    """What people ask of handbooks and manuals."""
    return [line for n, line in enumerate(_lines("about_documents.txt")) if (n % _HELD_OUT == 0) == held_out]


def general_right(replies: Sequence[str | None]) -> list[bool]:
    return [
        any(re.search(rf"\b{re.escape(answer)}\b", reply or "", re.IGNORECASE) for answer in answers)
        for answers, reply in zip(general_test().values(), replies, strict=True)
    ]


def _lines(name: str) -> list[str]:
    return (_FOLDER / name).read_text("utf-8").splitlines()


def everyday_requests(documents: Sequence[Document], others: Sequence[Example] = ()) -> Requests:
    """Worded as people ask about handbooks and manuals."""
    from spacy.lang.en.stop_words import STOP_WORDS

    everyday = [Example(question, _as_document(question)) for question in about_documents(held_out=False)]
    return Requests(documents, [*everyday, *others], STOP_WORDS)


def far_from(documents: Sequence[Document]) -> Callable[[Sequence[str]], list[str]]:
    """A filter that keeps the questions that no sentence seems to answer."""
    sentences = embed(ENCODER, [text for document in documents for text in document.sentences], as_documents=True)

    def far(questions: Sequence[str]) -> list[str]:
        nearest = (embed(ENCODER, questions) @ sentences.T).max(axis=1)
        return [question for question, cosine in zip(questions, nearest, strict=True) if cosine < MAY_BE_ANSWERED]

    return far


def reworded(declined: Sequence[str], documents: Sequence[Document], training: Sequence[Question]) -> list[str]:
    """Their topics in the wordings of the training questions, or the model would learn to decline by wording alone."""
    requests = everyday_requests(documents, examples_from(training, documents))
    known = {word for document in documents for word in words(document.text)}
    topics = (_as_document(" ".join(word for word in q.split() if not known & set(words(word)))) for q in declined)
    made_up = [text for topic in topics if requests.has_words(topic) for text, _ in requests.to(topic, [_WORDINGS])]
    return [*made_up, *requests.with_one_known_word(declined)]


def _as_document(text: str) -> Document:
    return Document(text, "", *join_sentences([text]), "train")
