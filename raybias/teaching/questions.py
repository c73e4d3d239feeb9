"""Writes the questions that a model is taught with, and holds out one on each sentence to see if it was learned."""

import hashlib
import math
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from raybias.corpus.default_models import ENCODER
from raybias.corpus.mapping import Mapper
from raybias.corpus.records import Corpus, Document, Question, Split
from raybias.corpus.similarity import embed
from raybias.corpus.titles import naming_its_subject
from raybias.corpus.words import words
from raybias.corpus.writing.phrases import phrases
from raybias.corpus.writing.rules import share_in
from raybias.scoring.trained_on import TrainedOn
from raybias.tasks.question_writer import MOST_OF_THE_SENTENCE, Pairs, write_questions

_LAG = 0.05  # in cosine, by which a question may be nearer to another sentence than to its own
_LEAST = 0.35  # its cosine with its own sentence; one that is further off could be about anything
_FEWEST = 4  # questions on a sentence; with fewer, some are made from its words
_TO_KEEP_IN_MIND = 2  # training questions on a sentence that the model has learned already
_MOST_REPEATS = 10
KEYWORDS = "keywords"
_ASKING_FOR_WORDS = ("What about {}?", "What do the documents say about {}?", "Tell me about {}.", "{}?")


def written_questions(
    documents: Sequence[Document], writer: str, wordings: int, mapper: Mapper, on_progress: Callable[[int, int], None]
) -> list[list[Question]]:
    """For each sentence, the questions that lead to it. Their answers are a reader's."""
    written = write_questions(
        documents, writer, wordings=wordings, mapper=mapper, on_progress=on_progress, confirmed_only=False
    )
    places = [(document, n) for document in documents for n in range(1, len(document.spans) + 1)]
    sentences = embed(ENCODER, [document.sentences[n - 1] for document, n in places], as_documents=True)
    found = []
    for number, ((document, n), pairs) in enumerate(zip(places, (own for d in written for own in d), strict=True)):
        cosines = embed(ENCODER, [question for question, _ in pairs]) @ sentences.T if pairs else ()
        near = [pair for pair, own in zip(pairs, cosines, strict=True) if own[number] >= max(own.max() - _LAG, _LEAST)]
        sentence = document.sentences[n - 1]
        kept = [
            (naming_its_subject(question, document), _with_its_unit(answer, sentence), Path(writer).name)
            for question, answer in near
            if share_in(sentence, answer) < MOST_OF_THE_SENTENCE
        ]
        kept += [(*pair, KEYWORDS) for pair in _from_its_words(document, n)][: max(0, _FEWEST - len(kept))]
        distinct = {words(one[0]): one for one in kept if words(one[0])}.values()
        found.append(
            [
                Question(f"written-{number + 1}-{k}", document.id, text, (answer,), n, "generator", "train", generator)
                for k, (text, answer, generator) in enumerate(distinct, 1)
            ]
        )
    return found


def with_written(
    corpus: Corpus, written: Sequence[Sequence[Question]], trained: TrainedOn, learned: Collection[str]
) -> Corpus:
    """The corpus's own questions are the test, and shape nothing else. If it has none, written ones are.

    The model has been `trained` on some questions, and has `learned` some sentences, if it was taught before.
    """
    held_out: tuple[Split, ...] = ("val",) if corpus.questions else ("val", "test")
    sentences = [sentence for document in corpus.documents for sentence in document.sentences]
    questions, reminders, lessons = list(corpus.questions), list[Question](), list[Question]()
    unseen = {question.id for question in trained.unseen(corpus, [question for own in written for question in own])}
    for sentence, own in zip(sentences, written, strict=True):
        ordered = sorted(own, key=lambda q: (q.generator == KEYWORDS, hashlib.sha256(q.text.encode()).digest()))
        held = dict(zip((question for question in ordered if question.id in unseen), held_out, strict=False))
        questions += [replace(question, split=split) for question, split in held.items()]
        rest = [question for question in ordered if question not in held]
        reminders += rest[:_TO_KEEP_IN_MIND] if sentence in learned else []
        lessons += [] if sentence in learned else rest
    # What is new comes up about as often as all that is known already.
    repeats = min(_MOST_REPEATS, max(1, math.ceil(len(reminders) / max(1, len(lessons)))))
    questions += reminders + lessons * repeats
    documents = tuple(replace(document, split="train") for document in corpus.documents)
    return replace(corpus, documents=documents, questions=tuple(_unique_ids(questions)))


def _with_its_unit(answer: str, sentence: str) -> str:
    """The writer mostly asks "How many hours?", to which the reader says "48". People expect "48 hours"."""
    from spacy.lang.en.lex_attrs import like_num
    from spacy.lang.en.stop_words import STOP_WORDS

    following = re.search(rf"(?<!\w){re.escape(answer)} ([a-z]+)\b", sentence)
    is_unit = following and like_num(answer.split()[-1]) and following[1] not in STOP_WORDS
    return following[0] if following and is_unit else answer


def _from_its_words(document: Document, position: int) -> Pairs:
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
