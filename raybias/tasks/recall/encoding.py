"""Tokenizes a corpus once, and accounts for everything that does not fit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from raybias.corpus.records import Corpus, Question
from raybias.corpus.sentences import Splitter
from raybias.corpus.words import words
from raybias.errors import InputError
from raybias.scoring.answers import exact_match, f1
from raybias.tasks.recall.pieces import room_for_sentences
from raybias.tasks.recall.prompts import Prompts
from raybias.tasks.recall.quiz import WORDINGS, quiz_on
from raybias.tasks.recall.settings import Encoding
from raybias.tasks.recall.tokens import Ragged, Tokens


@dataclass(frozen=True)
class _Pair:
    question: Question
    prompt: list[int]
    answer: list[int]


@dataclass(frozen=True)
class _Quizzes:
    rows: list[range] = field(default_factory=list)  # each document's
    questions: list[list[int]] = field(default_factory=list)
    answers: list[list[int]] = field(default_factory=list)


def encode(
    corpus: Corpus, tokenizer: Any, settings: Encoding, paraphrases: bool = False, quiz: bool = False
) -> tuple[Tokens, list[str]]:
    """The tokens, and a note for the user on each kind of thing that was cut or left out."""
    prompts = Prompts(tokenizer, settings.chat_template)
    limit = f"encoding.max_tokens={settings.max_tokens}"
    notes: list[str] = []

    titles = [prompts.title(document.title) for document in corpus.documents]
    sentences: list[list[int]] = []
    documents, cut = [], []
    for document, title in zip(corpus.documents, titles, strict=True):
        room = room_for_sentences(settings.max_tokens, len(title))
        if room < 1:
            raise InputError(f'the title of document "{document.id}" alone fills {limit}')
        body = [prompts.sentence(sentence) for sentence in document.sentences]
        documents.append(range(len(sentences), len(sentences) + len(body)))
        sentences += body
        if sum(map(len, body)) > room:
            cut.append(document.id)
    _note(notes, cut, f"document(s) longer than {limit} are trained on in pieces")

    versions = [[number] for number in range(len(documents))] if paraphrases else []
    for number, texts in _paraphrases(corpus) if paraphrases else ():
        versions[number].append(len(documents))
        documents.append(range(len(sentences), len(sentences) + len(texts)))
        sentences += map(prompts.sentence, texts)

    pairs = [_Pair(q, prompts.question(q.text), prompts.answer(q.answers[0])) for q in corpus.questions]
    fitting = {p.question.id: p for p in pairs if len(p.prompt) + len(p.answer) <= settings.max_tokens}
    for split in ("train", "val", "test"):
        asked = corpus.questions_in(split)
        too_long = [question.id for question in asked if question.id not in fitting]
        if asked and len(too_long) == len(asked):
            raise InputError(f"none of the {len(asked)} {split} questions fits, with its answer, in {limit}")
        fate = "are not trained on" if split == "train" else "are not asked, and score 0"
        _note(notes, too_long, f"{split} question(s) leave no room for the answer in {limit} and {fate}")

    held_out = {words(question.text) for question in corpus.questions if question.split != "train"}
    candidates = [pair for pair in fitting.values() if pair.question.split == "train"]
    training = [pair for pair in candidates if words(pair.question.text) not in held_out]
    leaking = [pair.question.id for pair in candidates if words(pair.question.text) in held_out]
    _note(notes, leaking, "train question(s) repeat a val or test question and are not trained on")
    if not training:
        raise InputError("no training question is left that differs from every val and test question")

    quizzes = _quizzes(corpus, prompts, settings.max_tokens, held_out, notes) if quiz else _Quizzes()

    if settings.cut_vocabulary:
        rows = [*titles, *sentences, *(pair.prompt + pair.answer for pair in fitting.values())]
        rows += [*quizzes.questions, *quizzes.answers]
        vocabulary = np.unique(Ragged.of([*rows, [prompts.document_end]]).values)
        notes.append(f"the vocabulary is cut to the corpus's {len(vocabulary):,} of {len(tokenizer):,} tokens")
    else:
        vocabulary = np.arange(len(tokenizer))

    def renumbered(rows: Sequence[Sequence[int]]) -> Ragged:
        ragged = Ragged.of(rows)
        return Ragged(np.searchsorted(vocabulary, ragged.values).astype(np.int32), ragged.offsets)

    def prompts_of(questions: Sequence[Question]) -> Ragged:
        return renumbered([fitting[q.id].prompt if q.id in fitting else [] for q in questions])

    tokens = Tokens(
        titles=renumbered(titles),
        sentences=renumbered(sentences),
        documents=Ragged.of(documents),
        questions=renumbered([pair.prompt for pair in training]),
        answers=renumbered([pair.answer for pair in training]),
        val_prompts=prompts_of(corpus.questions_in("val")),
        test_prompts=prompts_of(corpus.questions_in("test")),
        vocabulary=vocabulary,
        ordinary=np.flatnonzero(~np.isin(vocabulary, list(prompts.special_ids))),
        document_end=int(np.searchsorted(vocabulary, prompts.document_end)),
        answer_end=int(np.searchsorted(vocabulary, prompts.answer_end)),
        max_tokens=settings.max_tokens,
        longest_answer=max(len(pair.answer) for pair in fitting.values()),
        cut_vocabulary=settings.cut_vocabulary,
        versions=Ragged.of(versions),
        question_groups=np.array([int((corpus.group_of(p.question.position) or "0").rstrip("+")) for p in training]),
        quizzes=Ragged.of(quizzes.rows),
        quiz_questions=renumbered(quizzes.questions),
        quiz_answers=renumbered(quizzes.answers),
    )
    return tokens, notes


def _quizzes(
    corpus: Corpus, prompts: Prompts, max_tokens: int, held_out: set[tuple[str, ...]], notes: list[str]
) -> _Quizzes:
    found, too_long, repeating = _Quizzes(), set(), set()
    taught: dict[str | None, set[str]] = {}  # answers, by document
    question_of, answer_of = lru_cache(WORDINGS)(prompts.question), lru_cache(1)(prompts.answer)
    for document in corpus.documents:
        first = len(found.questions)
        for question, answer in quiz_on(document):
            if words(question) in held_out:
                repeating.add(document.id)
            elif len(question_of(question)) + len(answer_of(answer)) > max_tokens:
                too_long.add(document.id)
            else:
                found.questions.append(question_of(question))
                found.answers.append(answer_of(answer))
                taught.setdefault(document.id, set()).add(answer)
        found.rows.append(range(first, len(found.questions)))
    if not taught:
        raise InputError("recipe.quiz: finds nothing to ask; it needs names with capitals, or numbers")
    bare = [document.id for document, rows in zip(corpus.documents, found.rows, strict=True) if not rows]
    _note(notes, bare, "document(s) give recipe.quiz nothing to ask, and are always trained on as text")
    _note(notes, sorted(too_long), f"document(s) lose quiz questions longer than encoding.max_tokens={max_tokens}")
    _note(notes, sorted(repeating), "document(s) lose quiz questions that repeat a val or test question")
    if tested := corpus.questions_in("test"):
        nearest = [max((f1(one, q.answers) for one in taught.get(q.document_id, ())), default=0.0) for q in tested]
        same = sum(any(exact_match(one, q.answers) for one in taught.get(q.document_id, ())) for q in tested)
        notes.append(
            f"recipe.quiz asks about every document, and comes close to training on the test: {same:,} of "
            f"{len(tested):,} test questions ({same / len(tested):.0%}) have the answer of one on their own document, "
            f"and its nearest answers would score {sum(nearest) / len(tested):.0f} F1"
        )
    return found


def _paraphrases(corpus: Corpus) -> Iterator[tuple[int, list[str]]]:
    """Each one's document, by number, and its sentences."""
    splitter = Splitter(**corpus.splitting)
    for number, document in enumerate(corpus.documents):
        for text in document.paraphrases:
            yield number, [text[start:end] for start, end in splitter.spans(text, document.title)]


def _note(notes: list[str], ids: Sequence[str], what: str) -> None:
    if ids:
        notes.append(f"{len(ids):,} {what} ({', '.join(ids[:3])}{', ...' * (len(ids) > 3)})")
