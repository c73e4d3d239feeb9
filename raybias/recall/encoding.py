"""Tokenizes a corpus once, and accounts for everything that does not fit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from raybias.corpus.records import Corpus, Question
from raybias.corpus.sentences import Splitter
from raybias.corpus.words import words
from raybias.errors import InputError
from raybias.recall.pieces import room_for_sentences
from raybias.recall.prompts import Prompts
from raybias.recall.settings import Encoding
from raybias.recall.tokens import Ragged, Tokens


@dataclass(frozen=True)
class _Pair:
    question: Question
    prompt: list[int]
    answer: list[int]


def encode(corpus: Corpus, tokenizer: Any, settings: Encoding, paraphrases: bool = False) -> tuple[Tokens, list[str]]:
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

    if settings.cut_vocabulary:
        rows = [*titles, *sentences, *(pair.prompt + pair.answer for pair in fitting.values())]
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
    )
    return tokens, notes


def _paraphrases(corpus: Corpus) -> Iterator[tuple[int, list[str]]]:
    """Each one's document, by number, and its sentences."""
    splitter = Splitter()
    for number, document in enumerate(corpus.documents):
        for text in document.paraphrases:
            yield number, [text[start:end] for start, end in splitter.spans(text, document.title)]


def _note(notes: list[str], ids: Sequence[str], what: str) -> None:
    if ids:
        notes.append(f"{len(ids):,} {what} ({', '.join(ids[:3])}{', ...' * (len(ids) > 3)})")
