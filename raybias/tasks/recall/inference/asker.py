"""Puts questions to a causal model as text, from memory or with the document before them."""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from raybias.corpus.records import Corpus, Document, Question
from raybias.errors import InputError
from raybias.modeling.generation.batches import generate
from raybias.modeling.generation.settings import Evaluation
from raybias.modeling.prompts import Prompts
from raybias.modeling.vocabulary import rows_of
from raybias.recipes.hooks.arguments import AnswerFormat
from raybias.scoring.predictions import Prediction
from raybias.scoring.wrong_answers import with_errors
from raybias.strict import Settings
from raybias.tasks.recall.inference.predictions import decode, prediction_for
from raybias.tasks.recall.inference.recitations import read, with_answers

_FREE_ANSWER_TOKENS = 64
_BARE_TEMPLATE = "{% for turn in messages %}{{ ' ' * (turn.role == 'assistant') + turn.content }}{% endfor %}"


class AskingStyle(Settings):
    """How a model is asked."""

    chat_template: bool = True
    evaluation: Evaluation = Evaluation()
    seed: int = Field(0, ge=0)
    swap: int = 1  # as in training
    vocabulary: list[int] | None = None  # the only tokens that it writes, if they were cut
    # A model that was never taught to end its answer goes on to invent more questions.
    first_line_only: bool = False
    answer_format: AnswerFormat = AnswerFormat()
    free_length: bool = False  # outside of scoring, a reply may be longer than `evaluation.max_new_tokens`

    def prompts(self, tokenizer: Any) -> Prompts:
        return Prompts(tokenizer, self.chat_template, self.answer_format.prompt)


def with_own_prompt(style: AskingStyle, tokenizer: Any, prompt: str, as_turn: bool) -> tuple[AskingStyle, Any]:
    """For a model that was trained elsewhere. Its prompt stands alone, or as the user's turn of a chat."""
    if "{question}" not in prompt:
        raise InputError("the prompt must hold {question}, where each question goes")
    if as_turn and not tokenizer.chat_template:
        raise InputError(f"model {tokenizer.name_or_path}: has no chat template to put the prompt in")
    if not as_turn:
        tokenizer = copy(tokenizer)
        tokenizer.chat_template = _BARE_TEMPLATE
    answer_format = style.answer_format.model_copy(update={"prompt": prompt})
    return style.model_copy(update={"chat_template": True, "answer_format": answer_format}), tokenizer


class Reply(NamedTuple):
    answer: str
    whole: str  # all that the model wrote
    title: str = ""  # as the model recites it
    recitation: str = ""


class Asker:
    def __init__(self, lm: Any, tokenizer: Any, style: AskingStyle) -> None:
        """`lm` is cut to the style's vocabulary."""
        self._lm, self._tokenizer, self._style = lm, tokenizer, style
        self._prompts = style.prompts(tokenizer)
        self._vocabulary = np.array(style.vocabulary or range(len(tokenizer)))
        self._quotable = np.empty(0, np.int64)
        self.context: int | None = getattr(lm.config.get_text_config(), "max_position_embeddings", None)

    @property
    def batch_size(self) -> int:
        return self._style.evaluation.batch_size

    def with_batch_size(self, size: int) -> "Asker":
        evaluation = self._style.evaluation.model_copy(update={"batch_size": size})
        return Asker(self._lm, self._tokenizer, self._style.model_copy(update={"evaluation": evaluation}))

    def expect_quotes_from(self, documents: Sequence[Document]) -> None:
        """Makes `ask` quicker where the model recites them."""
        ids = [token for document in documents for token in self._prompts.sentence(document.text)]
        self._quotable = rows_of(ids, self._vocabulary)

    def ask(self, question: str, text: str | None = None) -> Reply:
        if not question.strip():
            raise InputError("the question is empty")
        (reply,) = self.replies([_with_text(question, text)], _FREE_ANSWER_TOKENS)
        if reply is None:
            raise InputError(f"the model reads at most {self.context:,} tokens, which leaves no room for an answer")
        answer_format = self._style.answer_format
        title, recited = answer_format.recitation_in(reply)
        if answer_format.reader:
            return Reply(read(answer_format.reader, [(question, recited)])[0], reply, title, recited)
        return Reply(answer_format.answer_in(reply), reply, title, recited)

    def predict(self, corpus: Corpus, questions: Sequence[Question], open_book: bool = False) -> list[Prediction]:
        """Every worker must call this. A prompt that is too long for the model gets no answer."""
        texts = {d.id: f"{d.title}\n{d.text}" for d in corpus.documents} if open_book else {}
        if open_book and (lost := next((q for q in questions if q.document_id not in texts), None)):
            raise InputError(f'question "{lost.id}" has no document, so it cannot be asked with the book open')
        asked = [_with_text(q.text, texts.get(q.document_id or "")) for q in questions]
        # A model that was not taught short answers gives whole sentences.
        replies = self.replies(asked, max(longest_answer(self._prompts, corpus), _FREE_ANSWER_TOKENS))
        whole = [prediction_for(corpus, question, reply) for question, reply in zip(questions, replies, strict=True)]
        return with_errors(with_answers(whole, corpus, self._style.answer_format), corpus)

    def notes(self, corpus: Corpus) -> Iterator[str]:
        """What makes its scores on this corpus differ from what one would expect."""
        limit, swap = self._style.evaluation.max_new_tokens, self._style.swap
        if limit and limit < (longest := longest_answer(self._prompts, corpus) - 1):
            yield f"answers end at {limit} tokens, but the longest here has {longest}; see --max-new-tokens"
        if swap > 1:
            yield f"it was trained with sentences 1 and {swap} swapped, but positions here are the corpus's own"

    def replies(self, asked: Sequence[str], needed: int) -> list[str | None]:
        """All that the model writes, up to the style's limit or else to `needed` tokens."""
        style = self._style
        limit = style.evaluation.max_new_tokens or needed
        prompts = [rows_of(self._prompts.question(text), self._vocabulary) for text in asked]
        fitting = [prompt[: 0 if self.context and len(prompt) + limit > self.context else None] for prompt in prompts]
        ends = rows_of([self._prompts.answer_end, self._prompts.document_end], self._vocabulary).tolist()
        found = generate(self._lm, fitting, ends, limit, style.evaluation, style.seed, self._quotable)
        texts = [None if ids is None else decode(self._tokenizer, self._vocabulary, ids) for ids in found]
        return [text.partition("\n")[0].strip() if text and style.first_line_only else text for text in texts]


def longest_answer(prompts: Prompts, corpus: Corpus) -> int:
    """In tokens, with its end token."""
    return max(len(prompts.answer(question.answers[0])) for question in corpus.questions)


def _with_text(question: str, text: str | None) -> str:
    return question if text is None else f"{text}\n\nAnswer from the text above, in a few words. {question}"
