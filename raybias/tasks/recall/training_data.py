"""The tokenized corpus as recipes see it: with its text, and with a way to tokenize more."""

from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from typing import Any, Literal

import numpy as np

from raybias.modeling.piece import Piece
from raybias.modeling.vocabulary import ids_of, rows_of
from raybias.tasks.recall.prompts import Prompts
from raybias.tasks.recall.replies import Replies
from raybias.tasks.recall.tokens import Tokens

_SPACES = ("\u0120", "\u2581")  # as byte-level BPE and SentencePiece write one


class _Quiz(Sequence[Piece]):
    """A document's quiz. A visit uses few of its hundreds of questions, so each is built only when it is taken."""

    def __init__(self, tokens: Tokens, document: int) -> None:
        self._tokens, self._rows = tokens, tokens.quizzes[document]

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, number: Any) -> Any:
        if isinstance(number, slice):
            return [self[n] for n in range(len(self))[number]]
        return Piece.of(self._tokens.quiz_questions[self._rows[number]], self._tokens.quiz_answers[self._rows[number]])


class TrainingData:
    def __init__(self, tokens: Tokens, tokenizer: Any = None, chat_template: bool = True) -> None:
        self.tokens, self._tokenizer, self._chat_template = tokens, tokenizer, chat_template
        self.encoded: set[int] = set()  # the tokenizer's ids of all that recipes have tokenized
        self.readable = len(tokenizer or tokens.vocabulary)  # how many ids the model can read
        self.encode = lru_cache(4096)(self._encode)
        self.replies = cache(lambda unit: Replies(tokens, unit == "sentence", self._is_word))

    @cached_property
    def questions_by_position(self) -> list[np.ndarray]:
        """The numbers of the located training questions in each position group."""
        groups = self.tokens.question_groups
        return [np.flatnonzero(groups == group) for group in np.unique(groups[groups > 0])]

    def document_of(self, question: int) -> int | None:
        return None if (number := int(self.tokens.question_documents[question])) < 0 else number

    def title(self, document: int | None) -> str:
        return "" if document is None else self.decode(self.tokens.titles[document][self.tokens.title_start :])

    def sentences(self, document: int | None) -> list[str]:
        rows = () if document is None else self.tokens.documents[document]
        return [self.decode(self.tokens.sentences[row]) for row in rows]

    def quiz(self, document: int | None) -> Sequence[Piece]:
        return _Quiz(self.tokens, document) if document is not None and len(self.tokens.quizzes) else ()

    def decode(self, rows: np.ndarray) -> str:
        ids = ids_of(rows, self.tokens.vocabulary).tolist()
        return str(self._tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)).strip()

    def word_starts(self, rows: np.ndarray) -> list[int]:
        """The places of the tokens that begin a word. In a text with no spaces, all do."""
        pieces = self._tokenizer.convert_ids_to_tokens(ids_of(rows, self.tokens.vocabulary).tolist())
        starts = [n for n, piece in enumerate(pieces) if n == 0 or piece.startswith(_SPACES)]
        return starts if len(starts) > 1 else list(range(len(rows)))

    def _is_word(self, row: int) -> bool:
        return self.decode(np.array([row])).isalnum()

    @cached_property
    def _prompts(self) -> Prompts:
        return Prompts(self._tokenizer, self._chat_template, self.tokens.answer_format.prompt)

    def _encode(self, text: str, form: Literal["sentence", "question", "answer"]) -> np.ndarray:
        ids = getattr(self._prompts, form)(text)
        self.encoded.update(ids)
        rows = rows_of(ids, self.tokens.vocabulary)
        rows.setflags(write=False)
        return rows
