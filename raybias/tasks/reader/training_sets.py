"""Each method's training samples, as text. Only `normal` sees a question whose answer is past the first sentence."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from raybias.corpus.records import Corpus, Document, Question, Span, join_sentences
from raybias.errors import InputError
from raybias.pretrained.reader.style import Style
from raybias.pretrained.reader.windows import Framer, context_of
from raybias.tasks.reader.negatives import holds_answer, nearest_without_answer
from raybias.tasks.reader.settings import NORMAL, Reading

_STRANGERS = 0.35  # under `mixed`, the share of other sentences that give way to another paragraph's first
_QUESTIONS, _NEGATIVES = 1, 2


@dataclass(frozen=True)
class Part:
    text: str
    context: str = ""
    answer: Span | None = None


@dataclass(frozen=True)
class Sample:
    """Its parts share one softmax. If none has an answer, the question is unanswerable."""

    question: str
    parts: list[Part]
    first_sentence_end: int | None = None  # for an ensemble with the prior, where that sentence ends


def usable_questions(
    corpus: Corpus, settings: Reading, framer: Framer, note: Callable[[str], None] = lambda _: None
) -> tuple[list[Question], list[Question]]:
    """The training questions that can be labelled, and those of them whose answer lies within the first sentence."""
    asked, documents = corpus.questions_in("train"), {document.id: document for document in corpus.documents}
    located = [question for question in asked if question.span]
    # Only an answer within the overlap is sure to lie whole in some window.
    usable = [question for question in located if 0 < len(framer.tokens(question.answers[0])[0]) < settings.overlap]
    if len(located) < len(asked):
        note(f"{len(asked) - len(located):,} train question(s) are unlocated or unanswerable, and not trained on")
    if len(usable) < len(located):
        note(f"{len(located) - len(usable):,} train answer(s) are left out: empty, or as long as reader.overlap")
    first = [q for q in usable if q.span and q.span[1] <= documents[q.document_id or ""].spans[0][1]]
    if len(first) < (settings.questions or 1):
        wanted = f"reader.questions={settings.questions}" if settings.questions else "a reader needs some"
        raise InputError(f"{wanted}, but {len(first):,} train question(s) are answered in a first sentence")
    return usable, first


class TrainingSet:
    def __init__(self, corpus: Corpus, settings: Reading, style: Style, framer: Framer, seed: int) -> None:
        self._method, self._style = settings.method, style
        self._documents = {document.id: document for document in corpus.documents if document.split == "train"}
        self._articles: dict[str, list[Document]] = {}
        for document in self._documents.values():
            self._articles.setdefault(document.title, []).append(document)
        usable, first = usable_questions(corpus, settings, framer)
        pool = usable if settings.method == NORMAL else first
        drawn = np.random.default_rng([seed, _QUESTIONS]).permutation(len(pool))[: settings.questions or len(first)]
        self.questions = [pool[number] for number in drawn]
        self.negatives: list[tuple[Question, Document, int]] = []  # with the number of a sentence, from 0
        if wanted := settings.unanswerables_for(len(self.questions)):
            found = self._retrieved() if settings.method == "unanswerable" else self._from_own_paragraphs()
            if len(found) < wanted:
                raise InputError(f"reader.negatives asks for {wanted:,} samples, and the corpus gives {len(found):,}")
            self.negatives = [
                found[n] for n in np.random.default_rng([seed, _NEGATIVES]).permutation(len(found))[:wanted]
            ]

    def __len__(self) -> int:
        return len(self.questions) + len(self.negatives)

    def sample(self, number: int, rng: np.random.Generator) -> Sample:
        if number >= len(self.questions):
            question, document, sentence = self.negatives[number - len(self.questions)]
            return Sample(question.text, [self._sentence(document, sentence)])
        question = self.questions[number]
        document = self._documents[question.document_id or ""]
        if self._method in ("moved", "mixed"):
            return Sample(question.text, [self._moved(question, document, rng)])
        if self._style.unit == "paragraph":
            end = document.spans[0][1] if self._method in ("product", "mixin") else None
            return Sample(question.text, [Part(document.text, answer=question.span)], end)
        first = replace(self._sentence(document, 0), answer=_shifted(question, -document.spans[0][0]))
        others = range(1, len(document.spans)) if self._style.one_softmax else ()
        return Sample(question.text, [first, *(self._sentence(document, other) for other in others)])

    def _sentence(self, document: Document, number: int) -> Part:
        sentences = document.sentences
        return Part(sentences[number], context_of(self._style, document.title, sentences, number))

    def _moved(self, question: Question, document: Document, rng: np.random.Generator) -> Part:
        first, *others = document.sentences
        if self._method == "mixed":
            # Otherwise the answer is always in the one sentence that sounds like an opening.
            article = self._articles[document.title]
            for number in np.flatnonzero(rng.random(len(others)) < _STRANGERS):
                stranger = article[rng.integers(len(article))].sentences[0]
                others[number] = others[number] if holds_answer(question, stranger) else stranger
        place = int(rng.integers(len(others) + 1))
        text, spans = join_sentences([*others[:place], first, *others[place:]])
        return Part(text, answer=_shifted(question, spans[place][0] - document.spans[0][0]))

    def _retrieved(self) -> list[tuple[Question, Document, int]]:
        documents = list(self._documents.values())
        nearest = nearest_without_answer(self.questions, [document.sentences[0] for document in documents])
        return [
            (question, documents[number], 0)
            for question, numbers in zip(self.questions, nearest, strict=True)
            for number in numbers
            if documents[number].id != question.document_id
        ]

    def _from_own_paragraphs(self) -> list[tuple[Question, Document, int]]:
        about = [(question, self._documents[question.document_id or ""]) for question in self.questions]
        return [
            (question, document, number)
            for question, document in about
            for number, sentence in enumerate(document.sentences)
            if number and not holds_answer(question, sentence)
        ]


def _shifted(question: Question, by: int) -> Span:
    assert question.span
    return question.span[0] + by, question.span[1] + by
