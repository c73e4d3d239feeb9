"""Puts questions to a causal model as text, from memory or with the document before them."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from pydantic import Field

from raybias.corpus.records import Corpus, Question
from raybias.errors import InputError
from raybias.scoring.predictions import Prediction
from raybias.strict import Settings
from raybias.tasks.recall.answering import decode, generate, prediction_for
from raybias.tasks.recall.hook_arguments import AnswerFormat
from raybias.tasks.recall.prompts import Prompts
from raybias.tasks.settings import Evaluation

_FREE_ANSWER_TOKENS = 64


class AskingStyle(Settings):
    """How a model is asked."""

    chat_template: bool = True
    evaluation: Evaluation = Evaluation()
    seed: int = Field(0, ge=0)
    swap: int = 1  # as in training
    vocabulary: list[int] | None = None  # the only tokens that it knows, if they were cut
    # A model that was never taught to end its answer goes on to invent more questions.
    first_line_only: bool = False
    answer_format: AnswerFormat = AnswerFormat()

    def prompts(self, tokenizer: Any) -> Prompts:
        return Prompts(tokenizer, self.chat_template, self.answer_format.prompt)


class Asker:
    def __init__(self, lm: Any, tokenizer: Any, style: AskingStyle) -> None:
        """`lm` has a row for each token of the style's vocabulary, and no others."""
        self._lm, self._tokenizer, self._style = lm, tokenizer, style
        self._prompts = style.prompts(tokenizer)
        self._vocabulary = np.array(style.vocabulary or range(len(tokenizer)))
        self.context: int | None = getattr(lm.config.get_text_config(), "max_position_embeddings", None)

    def ask(self, question: str, text: str | None = None) -> str:
        if not question.strip():
            raise InputError("the question is empty")
        (answer,) = self._answers({"the question": _with_text(question, text)}, _FREE_ANSWER_TOKENS)
        if answer is None:
            raise InputError(f"the model reads at most {self.context:,} tokens, which leaves no room for an answer")
        return answer

    def predict(self, corpus: Corpus, questions: Sequence[Question], open_book: bool = False) -> list[Prediction]:
        """Every worker must call this. A prompt that is too long for the model gets no answer."""
        texts = {d.id: f"{d.title}\n{d.text}" for d in corpus.documents} if open_book else {}
        if open_book and (lost := next((q for q in questions if q.document_id not in texts), None)):
            raise InputError(f'question "{lost.id}" has no document, so it cannot be asked with the book open')
        asked = {f'question "{q.id}"': _with_text(q.text, texts.get(q.document_id or "")) for q in questions}
        # A model that was not taught short answers gives whole sentences.
        answers = self._answers(asked, max(longest_answer(self._prompts, corpus), _FREE_ANSWER_TOKENS))
        return [prediction_for(corpus, question, text) for question, text in zip(questions, answers, strict=True)]

    def notes(self, corpus: Corpus) -> Iterator[str]:
        """What makes its scores on this corpus differ from what one would expect."""
        limit, swap = self._style.evaluation.max_new_tokens, self._style.swap
        if limit and limit < (longest := longest_answer(self._prompts, corpus) - 1):
            yield f"answers end at {limit} tokens, but the longest here has {longest}; see --max-new-tokens"
        if swap > 1:
            yield f"it was trained with sentences 1 and {swap} swapped, but positions here are the corpus's own"

    def _answers(self, asked: dict[str, str], needed: int) -> list[str | None]:
        style = self._style
        limit = style.evaluation.max_new_tokens or needed
        prompts = [self._rows(self._prompts.question(text), name) for name, text in asked.items()]
        fitting = [prompt[: 0 if self.context and len(prompt) + limit > self.context else None] for prompt in prompts]
        ends = self._rows([self._prompts.answer_end, self._prompts.document_end], "its end token").tolist()
        found = generate(self._lm, fitting, ends, limit, style.evaluation, style.seed)
        replies = [None if ids is None else decode(self._tokenizer, self._vocabulary, ids) for ids in found]
        texts = [reply and style.answer_format.answer_in(reply) for reply in replies]
        return [text.partition("\n")[0].strip() if text and style.first_line_only else text for text in texts]

    def _rows(self, ids: list[int], what: str) -> np.ndarray:
        rows = np.searchsorted(self._vocabulary, ids)
        if unknown := np.array(ids)[np.take(self._vocabulary, rows, mode="clip") != ids].tolist():
            raise InputError(
                f'{what} holds "{self._tokenizer.decode(unknown[:1]).strip()}", which this model cannot read: its '
                "vocabulary was cut to its corpus, for experiments. For use, train with encoding.cut_vocabulary=false"
            )
        return rows


def longest_answer(prompts: Prompts, corpus: Corpus) -> int:
    """In tokens, with its end token."""
    return max(len(prompts.answer(question.answers[0])) for question in corpus.questions)


def _with_text(question: str, text: str | None) -> str:
    return question if text is None else f"{text}\n\nAnswer from the text above, in a few words. {question}"
