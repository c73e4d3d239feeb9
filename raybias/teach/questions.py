"""Writes the questions that a model is taught with, and holds out one on each sentence to see if it was learned."""

import difflib
import hashlib
import math
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

from raybias.corpus.default_models import ENCODER
from raybias.corpus.mapper import Mapper
from raybias.corpus.questions.phrases import phrases
from raybias.corpus.records import NO_ANSWER, Corpus, Document, Question, Split
from raybias.corpus.text.embeddings import embed
from raybias.corpus.text.titles import naming_its_subject
from raybias.documents.lines import words
from raybias.pretrained.question_writer import Draft, write_drafts
from raybias.recipes.chat.questions import MAY_BE_ANSWERED
from raybias.scoring.answers import states_answer
from raybias.scoring.trained_on import TrainedOn

# The least cosine of a question with its own sentence, and its least lead over the other sentences.
_IF_SURE, _IF_UNSURE = (0.35, -0.03), (0.52, 0.03)
_NO_CHANCE = 0.02  # the reader's confidence, below which it finds no answer
_FEWEST = 4  # questions on a sentence; with fewer, some are made from its words
_TO_KEEP_IN_MIND = 2  # training questions on a sentence that the model has learned already
_MOST_REPEATS = 10
_STILL_ALIKE = 0.4  # the share of characters that a reworded sentence has in common with the old one
KEYWORDS = "keywords"
_ASKING_FOR_WORDS = ("What about {}?", "What do the documents say about {}?", "Tell me about {}.", "{}?")


class Written(NamedTuple):
    by_sentence: Sequence[Sequence[Question]]  # the questions that lead to each, the most trusted first
    unanswerable: Sequence[Question] = ()  # in which the writer strayed from the documents


def written_questions(
    documents: Sequence[Document], writer: str, wordings: int, mapper: Mapper, on_progress: Callable[[int, int], None]
) -> Written:
    written = write_drafts(documents, writer, wordings=wordings, mapper=mapper, on_progress=on_progress)
    places = [(document, n) for document in documents for n in range(1, len(document.spans) + 1)]
    sentences = embed(ENCODER, [document.sentences[n - 1] for document, n in places], as_documents=True)
    name, found, strayed = Path(writer).name, [], list[str]()
    for number, ((document, n), drafts) in enumerate(zip(places, (own for d in written for own in d), strict=True)):
        cosines = embed(ENCODER, [draft.question for draft in drafts]) @ sentences.T if drafts else ()
        near, far = sorted_out(drafts, list(cosines), number)
        strayed += far
        sentence = document.sentences[n - 1]
        kept = [
            (naming_its_subject(one.question, document), _with_its_unit(one.answer, sentence), name) for one in near
        ]
        kept += [(*pair, KEYWORDS) for pair in _from_its_words(document, n)][: max(0, _FEWEST - len(kept))]
        distinct = {words(one[0]): one for one in kept if words(one[0])}.values()
        found.append(
            [
                Question(f"written-{number + 1}-{k}", document.id, text, (answer,), n, "generator", "train", generator)
                for k, (text, answer, generator) in enumerate(distinct, 1)
            ]
        )
    answered = {words(question.text) for own in found for question in own}
    texts = [text for text in dict.fromkeys(strayed) if words(text) not in answered]
    return Written(
        found,
        [Question(f"strayed-{k}", None, text, NO_ANSWER, None, None, "train", name) for k, text in enumerate(texts, 1)],
    )


def sorted_out(drafts: Sequence[Draft], cosines: Sequence[np.ndarray], own: int) -> tuple[list[Draft], list[str]]:
    """The drafts that lead to sentence number `own`, and the questions that no sentence answers.

    The reader often abstains on a question in other words than its sentence's, so that alone decides neither.
    The first drafts are held out to check the sentence, so they come from the half that is nearest to it.
    """
    near, far = dict[Draft, float](), []
    for draft, with_each in zip(drafts, cosines, strict=True):
        least, lead = _IF_SURE if draft.is_sure else _IF_UNSURE
        if draft.answer and with_each[own] >= max(least, np.delete(with_each, own).max(initial=-1) + lead):
            near[draft] = with_each[own]
        elif draft.confidence < _NO_CHANCE and with_each.max() < MAY_BE_ANSWERED:
            far.append(draft.question)
    middle = median(near.values() or [0])

    def doubt(one: Draft) -> tuple[bool, bool, bytes]:
        return near[one] < middle, not one.is_sure, hashlib.sha256(one.question.encode()).digest()

    return sorted(near, key=doubt), far


def with_written(corpus: Corpus, written: Written, trained: TrainedOn, learned: Collection[str]) -> Corpus:
    """The corpus's own questions are the test, and shape nothing else. If it has none, written ones are.

    The model has been `trained` on some questions, and has `learned` some sentences, if it was taught before.
    """
    held_out: tuple[Split, ...] = ("val",) if corpus.questions else ("val", "test")
    sentences = [sentence for document in corpus.documents for sentence in document.sentences]
    questions, reminders, lessons = list(corpus.questions), list[Question](), list[Question]()
    unseen = {question.id for question in trained.unseen(corpus, [q for own in written.by_sentence for q in own])}
    for sentence, own in zip(sentences, written.by_sentence, strict=True):
        held = dict(zip((question for question in own if question.id in unseen), held_out, strict=False))
        questions += [replace(question, split=split) for question, split in held.items()]
        rest = [question for question in own if question not in held]
        reminders += rest[:_TO_KEEP_IN_MIND] if sentence in learned else []
        lessons += [] if sentence in learned else rest
    # What is new comes up about as often as all that is known already.
    repeats = min(_MOST_REPEATS, max(1, math.ceil(len(reminders) / max(1, len(lessons)))))
    questions += [*reminders, *lessons * repeats, *written.unanswerable]
    documents = tuple(replace(document, split="train") for document in corpus.documents)
    return replace(corpus, documents=documents, questions=tuple(_unique_ids(questions)))


def _with_its_unit(answer: str, sentence: str) -> str:
    """The writer mostly asks "How many hours?", to which the reader says "48". People expect "48 hours"."""
    from spacy.lang.en.lex_attrs import like_num
    from spacy.lang.en.stop_words import STOP_WORDS

    following = re.search(rf"(?<!\w){re.escape(answer)} ([a-z]+)\b", sentence)
    is_unit = following and like_num(answer.split()[-1]) and following[1] not in STOP_WORDS
    return following[0] if following and is_unit else answer


def _from_its_words(document: Document, position: int) -> list[tuple[str, str]]:
    """The answer is the whole sentence."""
    from spacy.lang.en.stop_words import STOP_WORDS

    sentence = " ".join(document.sentences[position - 1].split())
    topic = " and ".join(phrases(sentence, "", STOP_WORDS)[:3]) or sentence
    return [(form.format(topic), sentence) for form in _ASKING_FOR_WORDS]


def _unique_ids(questions: Sequence[Question]) -> Iterator[Question]:
    seen = set()
    for question in questions:
        while question.id in seen:
            question = replace(question, id=f"{question.id}+")
        seen.add(question.id)
        yield question


def outdated_questions(earlier: Corpus, documents: Sequence[Document]) -> list[Question]:
    """Those whose sentence has changed or gone, unless the sentence that is most like it still gives the answer."""
    before = {document.id: document.sentences for document in earlier.documents}
    now = {sentence for document in documents for sentence in document.sentences}
    added = sorted(now.difference(*before.values()))

    def still_answers(sentence: str, question: Question) -> bool:
        successor = difflib.get_close_matches(sentence, added, 1, _STILL_ALIKE) if sentence not in now else []
        return sentence in now or any(states_answer(text, question.answers) for text in successor)

    def sources(question: Question) -> list[str]:
        if question.document_id and question.position:
            return [before[question.document_id][question.position - 1]]
        return [text for own in before.values() for text in own if states_answer(text, question.answers)]

    return [q for q in earlier.questions if (own := sources(q)) and not any(still_answers(text, q) for text in own)]
