"""Cuts a question and a text into overlapping windows of tokens."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from raybias.corpus.records import Question, Span
from raybias.errors import InputError, first_few
from raybias.pretrained.reader.style import Style

MAX_QUESTION_TOKENS = 64
_FEWEST_QUESTION_TOKENS = 8


@dataclass(frozen=True, slots=True)
class Window:
    ids: list[int]
    types: list[int]
    null: int  # the place that stands for "no answer"
    first: int  # the place of the text's first token here
    offsets: np.ndarray  # (tokens of the text here, 2): their characters in the text
    label: tuple[int, int] | None = None  # the places of the answer's first and last token


class Framer:
    """Frames by hand, because overflow windows are missing from some releases of tokenizers."""

    def __init__(self, tokenizer: Any, style: Style) -> None:
        if not tokenizer.is_fast:
            raise InputError(f"model {tokenizer.name_or_path}: its tokenizer gives no offsets")
        self._tokenizer, self._style, self.max_tokens = tokenizer, style, style.max_tokens
        self.tokens = lru_cache(maxsize=4096)(self._tokens)
        pair = tokenizer("a", "b", return_token_type_ids=True)
        ids, types, sides = pair["input_ids"], pair["token_type_ids"], pair.sequence_ids()
        asked, read = ([place for place, own in enumerate(sides) if own == side] for side in (0, 1))
        parts = [slice(asked[0]), slice(asked[-1] + 1, read[0]), slice(read[-1] + 1, None)]
        self._frame, self._frame_types = [ids[part] for part in parts], [types[part] for part in parts]
        self._types = types[asked[0]], types[read[0]]
        self._null_is_last = ids[-1] == tokenizer.cls_token_id  # as in XLNet
        self.padding: int = tokenizer.pad_token_id or 0
        self.takes_types = "token_type_ids" in tokenizer.model_input_names
        # A window must move on by a fair stride, however long the question and its context.
        spare = style.max_tokens - style.overlap - sum(map(len, self._frame))
        self.question_tokens = min(MAX_QUESTION_TOKENS, spare // (2 if style.context == "none" else 3))
        if self.question_tokens < _FEWEST_QUESTION_TOKENS:
            raise InputError(
                f"windows of {style.max_tokens} tokens that overlap by {style.overlap} leave no room for a question; "
                "change encoding.max_tokens or reader.overlap"
            )

    def shortens(self, question: str) -> bool:
        return len(self.tokens(" ".join(question.split()))[0]) > self.question_tokens

    def note_long_questions(self, questions: Sequence[Question], note: Callable[[str], None]) -> None:
        if long := [q.id for q in questions if self.shortens(q.text)]:
            note(f"{len(long):,} question(s) are cut to {self.question_tokens} tokens: {first_few(long)}")

    def windows(self, question: str, text: str, context: str = "", answer: Span | None = None) -> list[Window]:
        """The context stands beside the question, where no answer is sought."""
        asked = self.tokens(" ".join(question.split()))[0][: self.question_tokens]
        if context:
            asked = asked + self._frame[1][:1] + self.tokens(context)[0][: self.question_tokens - 1]
        head = self._frame[0] + asked + self._frame[1]
        head_types = self._frame_types[0] + [self._types[0]] * len(asked) + self._frame_types[1]
        room = self._style.max_tokens - len(head) - len(self._frame[2])
        ids, offsets = self.tokens(text)
        held = answer and np.flatnonzero((offsets[:, 1] > answer[0]) & (offsets[:, 0] < answer[1])).tolist()
        found = []
        for start in range(0, max(len(ids) - self._style.overlap, 1), room - self._style.overlap):
            own, shift = ids[start : start + room], len(head) - start
            label = (
                (held[0] + shift, held[-1] + shift) if held and start <= held[0] and held[-1] < start + room else None
            )
            row, types = head + own + self._frame[2], head_types + [self._types[1]] * len(own) + self._frame_types[2]
            null = len(row) - 1 if self._null_is_last else 0
            found.append(Window(row, types, null, len(head), offsets[start : start + room], label))
        return found

    def _tokens(self, text: str) -> tuple[list[int], np.ndarray]:
        # A "[SEP]" in a user's text is text.
        encoded = self._tokenizer(
            text, add_special_tokens=False, return_offsets_mapping=True, split_special_tokens=True, verbose=False
        )
        offsets = np.array(encoded["offset_mapping"], dtype=np.int64).reshape(-1, 2)
        # SentencePiece's lone space stands for no text, but XLM-R gives it the first letter of the next word.
        spaces = np.array([token == "▁" for token in encoded.tokens()], dtype=bool)
        offsets[spaces, 1] = offsets[spaces, 0]
        return encoded["input_ids"], offsets


def context_of(style: Style, title: str, sentences: Sequence[str], number: int) -> str:
    """What stands beside a sentence, numbered from 0. The neighbour of the first is the second."""
    if style.context == "neighbour" and len(sentences) > 1:
        return sentences[abs(number - 1)]
    return title if style.context == "title" else ""
