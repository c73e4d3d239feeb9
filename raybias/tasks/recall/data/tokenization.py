"""Tokenizes a corpus once, and accounts for everything that does not fit."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import chain
from typing import Any

import numpy as np

from raybias.corpus.mapper import Mapper
from raybias.corpus.records import Corpus, Question
from raybias.corpus.text.sentences import Splitter
from raybias.corpus.text.titles import form_in_questions
from raybias.documents.lines import words
from raybias.errors import InputError
from raybias.io.hub import ModelSource
from raybias.modeling.piece import room_for_sentences
from raybias.modeling.prompts import Prompts
from raybias.modeling.vocabulary import rows_of
from raybias.recipes.hooks.arguments import AnswerFormat, DocumentText, TextContext
from raybias.recipes.hooks.part import RecipePart, answer_format_of
from raybias.recipes.hooks.ragged import Ragged, TokenRows
from raybias.tasks.recall.data.swap import swapped, swapped_sentences
from raybias.tasks.recall.data.text_hooks import overlap_with_the_test, stored_by, training_text
from raybias.tasks.recall.data.tokens import Tokens
from raybias.tasks.settings import Encoding

_NO_DOCUMENT = -1


@dataclass(frozen=True)
class _Pair:
    prompt: list[int]
    answer: list[int]
    document: int = _NO_DOCUMENT
    position: int = 0


def encode(
    corpus: Corpus,
    tokenizer: Any,
    settings: Encoding,
    parts: Sequence[RecipePart] = (),
    keep: Collection[int] = (),
    mapper: Mapper = map,
    model: ModelSource | None = None,
) -> tuple[Tokens, list[str]]:
    """The tokens, and a note on each kind of thing that was cut or left out. A cut vocabulary also holds `keep`."""
    answer_format = answer_format_of(parts)
    encoder = _Encoder(swapped(corpus, settings.swap), tokenizer, answer_format, settings)
    prompts, (fitting, trained) = encoder.prompts, encoder.questions()
    context = encoder.context(trained, model, mapper)
    texts = training_text(corpus, parts, context)
    titles, sentences, documents, versions = encoder.documents(texts)
    written, quizzes = encoder.written_questions(texts, trained)
    training, stored = [fitting[q.id] for q in trained] + written, stored_by(parts, texts, context)
    rows = {
        "titles": TokenRows.of(titles),
        "other_titles": TokenRows.of_groups(encoder.other_titles(texts)),
        "sentences": TokenRows.of(sentences),
        "questions": TokenRows.of([pair.prompt for pair in training]),
        "answers": TokenRows.of([pair.answer for pair in training]),
        "quizzes": TokenRows.of_groups([[ids for one in own for ids in (one.prompt, one.answer)] for own in quizzes]),
    }
    vocabulary = np.arange(len(tokenizer))
    if settings.cut_vocabulary:
        # Only what is trained on decides it. A val or test answer here would tell the model what answers can be.
        used = [own.flat for own in (rows | stored).values() if isinstance(own, TokenRows)]
        vocabulary = np.unique(np.concatenate([*used, [prompts.document_end, *keep]]).astype(np.int32))
        encoder.notes.append(
            f"the model writes only the {len(vocabulary):,} tokens of its training text, of {len(tokenizer):,}"
        )
    for split in ("val", "test"):
        asked = corpus.questions_in(split)
        rows[f"{split}_prompts"] = TokenRows.of([fitting[q.id].prompt if q.id in fitting else [] for q in asked])

    def renumbered(named: Mapping[str, Any]) -> dict[str, Any]:
        own = {name: value for name, value in named.items() if isinstance(value, TokenRows)}
        return {**named, **{name: v.with_flat(rows_of(v.flat, vocabulary).astype(np.int32)) for name, v in own.items()}}

    if answer_format.recites:  # a reply needs room for its text, a keyword before a title, and the marker
        passages = (
            len(title) + sum(len(sentences[n]) for n in own) for title, own in zip(titles, documents, strict=False)
        )
        room = min(max(passages if answer_format.titled else map(len, sentences)), settings.max_tokens)
        room += answer_format.titled + (len(prompts.marker(answer_format.after)) if answer_format.after else 0)
        answer_format = answer_format.model_copy(update={"extra_tokens": answer_format.extra_tokens + room})
    tokens = Tokens(
        **renumbered(rows),
        stored=renumbered(stored),
        documents=Ragged.of(documents),
        versions=Ragged.of(versions),
        held_out=np.array([document.split != "train" for document in corpus.documents]),
        question_documents=np.array([pair.document for pair in training]),
        question_positions=np.array([pair.position for pair in training]),
        vocabulary=vocabulary,
        ordinary=rows_of(np.setdiff1d(np.arange(len(tokenizer)), list(prompts.special_ids)), vocabulary),
        title_start=len(prompts.title_start),
        document_end=int(np.searchsorted(vocabulary, prompts.document_end)),
        answer_end=int(np.searchsorted(vocabulary, prompts.answer_end)),
        answer_end_with_adapters=int(np.searchsorted(vocabulary, prompts.document_end)),
        max_tokens=settings.max_tokens,
        longest_answer=max(len(pair.answer) for pair in fitting.values()) + answer_format.extra_tokens,
        cut_vocabulary=settings.cut_vocabulary,
        answer_format=answer_format,
        asks_about_held_out=any(texts[pair.document].stored.split != "train" for pair in chain(written, *quizzes)),
    )
    return tokens, encoder.notes


class _Encoder:
    def __init__(self, corpus: Corpus, tokenizer: Any, answer_format: AnswerFormat, settings: Encoding) -> None:
        self._corpus, self._settings, self._recites = corpus, settings, answer_format.recites
        self.prompts = Prompts(tokenizer, settings.chat_template, answer_format.prompt, settings.start_token)
        self._limit = f"encoding.max_tokens={settings.max_tokens}"
        self._held_out = {words(question.text) for question in corpus.questions if question.split != "train"}
        self.notes: list[str] = []

    def context(self, trained: Sequence[Question], model: ModelSource | None, mapper: Mapper) -> TextContext:
        corpus, settings, splitter = self._corpus, self._settings, cache(lambda: Splitter(**self._corpus.splitting))
        return TextContext(
            split=lambda text, title: [text[start:end] for start, end in splitter().spans(text, title)],
            note=self.notes.append,
            questions=trained,
            unanswerable=[question.text for question in corpus.questions_in("train") if not question.answerable],
            is_held_out=lambda question: words(question) in self._held_out,
            position_group=corpus.group_of,
            moved=lambda text, position: swapped_sentences(range(len(text.sentences)), settings.swap)[position - 1] + 1,
            prompts=self.prompts,
            max_tokens=settings.max_tokens,
            chat_template=settings.chat_template,
            model=model,
            mapper=mapper,
        )

    def documents(
        self, texts: Sequence[DocumentText]
    ) -> tuple[list[list[int]], list[list[int]], list[range], list[Any]]:
        """The titles, the sentences, each text's rows of those, and each document's texts if any has several."""
        # A recited title is looked up among the stored ones.
        written = form_in_questions(self._corpus) if self._settings.titles == "asked" and not self._recites else str
        titles = [self.prompts.title(written(text.title)) for text in texts]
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

    def other_titles(self, texts: Sequence[DocumentText]) -> list[list[list[int]]]:
        titles = [map(self.prompts.title, text.other_titles) for text in texts]
        return [[ids for ids in own if room_for_sentences(self._settings.max_tokens, len(ids)) > 0] for own in titles]

    def questions(self) -> tuple[dict[str, _Pair], list[Question]]:
        """The corpus's answerable questions that fit, by id, and those of them that are trained on."""
        corpus, fitting = replace(self._corpus, questions=tuple(q for q in self._corpus.questions if q.answerable)), {}
        numbers: dict[str | None, int] = {document.id: number for number, document in enumerate(corpus.documents)}
        for q in corpus.questions:
            ids = self.prompts.question(q.text), self._answer(q.answers[0])
            if self._fits(pair := _Pair(*ids, numbers.get(q.document_id, _NO_DOCUMENT), q.position or 0)):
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
        return fitting, [q for q in corpus.questions_in("train") if not repeats.get(q.id, True)]

    def written_questions(
        self, texts: Sequence[DocumentText], trained: Sequence[Question]
    ) -> tuple[list[_Pair], list[list[_Pair]]]:
        """What `text` hooks wrote: the questions that join the others, and each document's quiz."""
        too_long, repeating = set(), []
        taught: dict[str, set[str]] = {}
        for question in trained:  # as `teach` writes them, they are on tested documents too
            if question.generator and question.document_id:
                taught.setdefault(question.document_id, set()).add(question.answers[0])
        question_of, answer_of = lru_cache(64)(self.prompts.question), lru_cache(1)(self._answer)

        def usable(number: int, written: Sequence[tuple[str, str]]) -> list[_Pair]:
            name, pairs = texts[number].stored.id, []
            for question, answer in written:
                if words(question) in self._held_out:
                    repeating.append(name)
                elif not self._fits(pair := _Pair(question_of(question), answer_of(answer), number)):
                    too_long.add(name)
                else:
                    pairs.append(pair)
                    taught.setdefault(name, set()).add(answer)
            return pairs

        questions = [pair for number, text in enumerate(texts) for pair in usable(number, text.questions)]
        quizzes = [usable(number, text.quiz) for number, text in enumerate(texts)]
        self._note(sorted(too_long), f"document(s) lose written questions longer than {self._limit}")
        if repeating:
            self.notes.append(f"{len(repeating):,} written question(s) repeat a val or test question and are left out")
        if any(question.document_id in taught for question in self._corpus.questions_in("test")):
            self.notes.append(overlap_with_the_test(self._corpus, taught))
        return questions, quizzes

    def _answer(self, answer: str) -> list[int]:
        """After a recitation, it has the tokens that it has in a sentence."""
        return (
            [*self.prompts.sentence(answer), self.prompts.answer_end] if self._recites else self.prompts.answer(answer)
        )

    def _fits(self, pair: _Pair) -> bool:
        return len(pair.prompt) + len(pair.answer) <= self._settings.max_tokens

    def _note(self, ids: Sequence[str], what: str) -> None:
        if ids:
            self.notes.append(f"{len(ids):,} {what} ({', '.join(ids[:3])}{', ...' * (len(ids) > 3)})")
