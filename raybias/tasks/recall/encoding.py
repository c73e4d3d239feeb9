"""Tokenizes a corpus once, and accounts for everything that does not fit."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from raybias.corpus.records import Corpus, Question
from raybias.corpus.words import words
from raybias.errors import InputError
from raybias.tasks.recall.cutting import room_for_sentences
from raybias.tasks.recall.hook_arguments import AnswerFormat, DocumentText
from raybias.tasks.recall.prompts import Prompts
from raybias.tasks.recall.recipes.part import RecipePart, overriding
from raybias.tasks.recall.swapping import swapped, swapped_sentences
from raybias.tasks.recall.tokens import Ragged, Tokens
from raybias.tasks.recall.training_text import overlap_with_the_test, training_text
from raybias.tasks.settings import Encoding

_NO_DOCUMENT = -1


@dataclass(frozen=True)
class _Pair:
    prompt: list[int]
    answer: list[int]
    document: int = _NO_DOCUMENT
    group: int = 0  # of its position; 0 if it has none


def encode(
    corpus: Corpus, tokenizer: Any, settings: Encoding, parts: Sequence[RecipePart] = (), keep: Collection[int] = ()
) -> tuple[Tokens, list[str]]:
    """The tokens, and a note on each kind of thing that was cut or left out. A cut vocabulary also holds `keep`."""
    answer_format = AnswerFormat()
    for part in overriding(parts, "answer"):
        if not isinstance(changed := part.answer(answer_format), AnswerFormat):
            raise InputError(f"recipe.custom: {type(part).__name__}.answer must return a raybias.AnswerFormat")
        answer_format = AnswerFormat(**changed.model_dump())
    encoder = _Encoder(
        swapped(corpus, settings.swap), Prompts(tokenizer, settings.chat_template, answer_format.prompt), settings
    )
    texts, prompts = training_text(corpus, parts, encoder.notes.append), encoder.prompts
    titles, sentences, documents, versions = encoder.documents(texts)
    fitting, training = encoder.questions()
    written, quizzes = encoder.written_questions(texts)
    training, quiz = training + written, [pair for own in quizzes for pair in own]

    if settings.cut_vocabulary:
        pairs = [pair.prompt + pair.answer for pair in (*fitting.values(), *written, *quiz)]
        vocabulary = np.unique(Ragged.of([*titles, *sentences, *pairs, [prompts.document_end, *keep]]).values)
        encoder.notes.append(f"the vocabulary is cut to the corpus's {len(vocabulary):,} of {len(tokenizer):,} tokens")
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
        versions=Ragged.of(versions),
        questions=renumbered([pair.prompt for pair in training]),
        answers=renumbered([pair.answer for pair in training]),
        question_groups=np.array([pair.group for pair in training]),
        question_documents=np.array([pair.document for pair in training]),
        quizzes=Ragged(np.arange(len(quiz), dtype=np.int32), np.cumsum([0, *map(len, quizzes if quiz else ())])),
        quiz_questions=renumbered([pair.prompt for pair in quiz]),
        quiz_answers=renumbered([pair.answer for pair in quiz]),
        val_prompts=prompts_of(corpus.questions_in("val")),
        test_prompts=prompts_of(corpus.questions_in("test")),
        vocabulary=vocabulary,
        ordinary=np.flatnonzero(~np.isin(vocabulary, list(prompts.special_ids))),
        document_end=int(np.searchsorted(vocabulary, prompts.document_end)),
        answer_end=int(np.searchsorted(vocabulary, prompts.answer_end)),
        max_tokens=settings.max_tokens,
        longest_answer=max(len(pair.answer) for pair in fitting.values()) + answer_format.extra_tokens,
        cut_vocabulary=settings.cut_vocabulary,
        answer_format=answer_format,
        asks_about_held_out=any(texts[pair.document].stored.split != "train" for pair in (*written, *quiz)),
    )
    return tokens, encoder.notes


class _Encoder:
    def __init__(self, corpus: Corpus, prompts: Prompts, settings: Encoding) -> None:
        self._corpus, self.prompts, self._settings = corpus, prompts, settings
        self._limit = f"encoding.max_tokens={settings.max_tokens}"
        self._held_out = {words(question.text) for question in corpus.questions if question.split != "train"}
        self.notes: list[str] = []

    def documents(
        self, texts: Sequence[DocumentText]
    ) -> tuple[list[list[int]], list[list[int]], list[range], list[Any]]:
        """The titles, the sentences, each text's rows of those, and each document's texts if any has several."""
        titles = [self.prompts.title(text.title) for text in texts]
        bodies = [swapped_sentences(text.sentences, self._settings.swap) for text in texts]
        versions = []
        for number, text in enumerate(texts):
            versions.append([number, *range(len(bodies), len(bodies) + len(text.versions))])
            bodies += map(list, text.versions)
        sentences: list[list[int]] = []
        rows, cut = [], []
        for body in bodies:
            rows.append(range(len(sentences), len(sentences) + len(body)))
            sentences += map(self.prompts.sentence, body)
        for text, title, own in zip(texts, titles, rows, strict=False):
            if (room := room_for_sentences(self._settings.max_tokens, len(title))) < 1:
                raise InputError(f'the title of document "{text.stored.id}" alone fills {self._limit}')
            if sum(len(sentences[row]) for row in own) > room:
                cut.append(text.stored.id)
        self._note(cut, f"document(s) longer than {self._limit} are trained on in pieces")
        return titles, sentences, rows, versions if len(bodies) > len(texts) else []

    def questions(self) -> tuple[dict[str, _Pair], list[_Pair]]:
        """The corpus's questions that fit, by id, and those of them that are trained on."""
        corpus, fitting = self._corpus, {}
        numbers: dict[str | None, int] = {document.id: number for number, document in enumerate(corpus.documents)}
        for q in corpus.questions:
            group = int((corpus.group_of(q.position) or "0").rstrip("+"))
            ids = self.prompts.question(q.text), self.prompts.answer(q.answers[0])
            if self._fits(pair := _Pair(*ids, numbers.get(q.document_id, _NO_DOCUMENT), group)):
                fitting[q.id] = pair
        for split in ("train", "val", "test"):
            asked = corpus.questions_in(split)
            too_long = [question.id for question in asked if question.id not in fitting]
            if asked and len(too_long) == len(asked):
                raise InputError(f"none of the {len(asked)} {split} questions fits, with its answer, in {self._limit}")
            fate = "are not trained on" if split == "train" else "are not asked, and score 0"
            self._note(too_long, f"{split} question(s) leave no room for the answer in {self._limit} and {fate}")
        repeats = {q.id: words(q.text) in self._held_out for q in corpus.questions_in("train") if q.id in fitting}
        leaking = [name for name, repeated in repeats.items() if repeated]
        self._note(leaking, "train question(s) repeat a val or test question and are not trained on")
        if len(leaking) == len(repeats):
            raise InputError("no training question is left that differs from every val and test question")
        return fitting, [fitting[name] for name, repeated in repeats.items() if not repeated]

    def written_questions(self, texts: Sequence[DocumentText]) -> tuple[list[_Pair], list[list[_Pair]]]:
        """What `text` hooks wrote: the questions that join the others, and each document's quiz."""
        too_long, repeating = set(), set()
        taught: dict[str, set[str]] = {}
        question_of, answer_of = lru_cache(64)(self.prompts.question), lru_cache(1)(self.prompts.answer)

        def usable(number: int, written: Sequence[tuple[str, str]]) -> list[_Pair]:
            name, pairs = texts[number].stored.id, []
            for question, answer in written:
                if words(question) in self._held_out:
                    repeating.add(name)
                elif not self._fits(pair := _Pair(question_of(question), answer_of(answer), number)):
                    too_long.add(name)
                else:
                    pairs.append(pair)
                    taught.setdefault(name, set()).add(answer)
            return pairs

        questions = [pair for number, text in enumerate(texts) for pair in usable(number, text.questions)]
        quizzes = [usable(number, text.quiz) for number, text in enumerate(texts)]
        self._note(sorted(too_long), f"document(s) lose written questions longer than {self._limit}")
        self._note(sorted(repeating), "document(s) lose written questions that repeat a val or test question")
        if any(question.document_id in taught for question in self._corpus.questions_in("test")):
            self.notes.append(overlap_with_the_test(self._corpus, taught))
        return questions, quizzes

    def _fits(self, pair: _Pair) -> bool:
        return len(pair.prompt) + len(pair.answer) <= self._settings.max_tokens

    def _note(self, ids: Sequence[str], what: str) -> None:
        if ids:
            self.notes.append(f"{len(ids):,} {what} ({', '.join(ids[:3])}{', ...' * (len(ids) > 3)})")
