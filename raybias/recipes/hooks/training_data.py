"""The tokenized training text as recipes see it, with a way to tokenize more. No val or test question is in it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, Literal

import numpy as np

from raybias.modeling.piece import Piece
from raybias.modeling.prompts import Prompts
from raybias.modeling.vocabulary import ids_of, rows_of
from raybias.recipes.hooks.ragged import Ragged, Stored

_SPACES = ("\u0120", "\u2581")  # as byte-level BPE and SentencePiece write one


@dataclass(eq=False)
class TrainingData:
    """Documents and training questions are known by their numbers. Ids are the model's rows."""

    titles: Ragged  # each begins with `title_start` start tokens
    questions: Ragged  # prompts
    answers: Ragged  # each with its end token
    question_documents: np.ndarray  # -1 for a question that names none
    question_positions: np.ndarray  # 0 for one that is unlocated
    title_start: int
    document_end: int
    answer_end: int
    max_tokens: int
    _sentences: Ragged
    _documents: Ragged
    _quizzes: Ragged
    _stored: Stored
    _vocabulary: np.ndarray
    _tokenizer: Any
    _make_prompts: Callable[[], Prompts]
    encoded: set[int] = field(default_factory=set, init=False)  # the tokenizer's ids of all that recipes have tokenized

    def __post_init__(self) -> None:
        self.readable = len(self._tokenizer or self._vocabulary)  # how many ids the model can read
        self.writable = len(self._vocabulary)  # how many of those, from the first, it can write
        self.encode = lru_cache(4096)(self._encode)

    def sentences(self, document: int) -> list[np.ndarray]:
        return [self._sentences[row] for row in self._documents[document]]

    def quiz(self, document: int) -> Sequence[Piece]:
        return _Quiz(self._quizzes[document])

    def stored(self, part: object, name: str) -> Any:
        """What the part's `stored_arrays` hook has returned under this name."""
        return self._stored[f"{type(part).__name__}.{name}"]

    def decode(self, rows: np.ndarray) -> str:
        ids = ids_of(rows, self._vocabulary).tolist()
        return str(self._tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)).strip()

    def word_starts(self, rows: np.ndarray) -> list[int]:
        """The places of the tokens that begin a word. In a text with no spaces, all do."""
        pieces = self._tokenizer.convert_ids_to_tokens(ids_of(rows, self._vocabulary).tolist())
        starts = [n for n, piece in enumerate(pieces) if n == 0 or piece.startswith(_SPACES)]
        return starts if len(starts) > 1 else list(range(len(rows)))

    @cached_property
    def _prompts(self) -> Prompts:
        return self._make_prompts()

    def _encode(self, text: str, form: Literal["sentence", "question", "answer"]) -> np.ndarray:
        ids = getattr(self._prompts, form)(text)
        self.encoded.update(ids)
        rows = rows_of(ids, self._vocabulary)
        rows.setflags(write=False)
        return rows


class _Quiz(Sequence[Piece]):
    """A visit uses few of a document's hundreds of questions, so each is built only when it is taken."""

    def __init__(self, rows: Ragged) -> None:
        self._rows = rows

    def __len__(self) -> int:
        return len(self._rows) // 2

    def __getitem__(self, number: Any) -> Any:
        if isinstance(chosen := range(len(self))[number], range):
            return [self[n] for n in chosen]
        return Piece.of(self._rows[2 * chosen], self._rows[2 * chosen + 1])
