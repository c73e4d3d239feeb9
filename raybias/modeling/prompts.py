"""Turns titles, sentences, questions and answers into tokens, for any tokenizer."""

import json
import re
from datetime import datetime
from typing import Any

from raybias.errors import InputError, one_line

_QUESTION, _ANSWER = "RAYBIASQUESTION", "RAYBIASANSWER"
_PLAIN_FRAME = ("Q: ", "\nA:", " ")
# The same frame, for tools that ask an exported model through its chat template.
PLAIN_TEMPLATE = (
    "{% for turn in messages %}{% if turn.role == 'user' %}{{ 'Q: ' + turn.content + '\\nA:' }}"
    "{% elif turn.role == 'assistant' %}{{ ' ' + turn.content + eos_token }}{% endif %}{% endfor %}"
)
_WORDING_ENDS = "{# The question is now worded as in training. #}{{ '' }}"
# Templates that tell the date get this one, so that a prompt is the same on every day.
_DAY = datetime(2024, 7, 26)
_DATE_FORMAT = re.compile(r"""strftime_now\(\s*["']([^"']*)["']""")


def as_trained(template: str, wording: str = "{question}") -> str:
    """A chat template with no thinking mode, a fixed date, and the user's turns in this wording alone."""
    template, before = template.rpartition(_WORDING_ENDS)[2], ""
    if "enable_thinking" in template:
        before += "{% set enable_thinking = false %}"
    if dates := {form: _DAY.strftime(form) for form in _DATE_FORMAT.findall(template)}:
        before += "{% macro strftime_now(form) %}{{ " + json.dumps(dates) + "[form] }}{% endmacro %}"
    if wording != "{question}":
        worded = json.dumps(wording, ensure_ascii=False) + ".replace('{question}', turn.content)"
        before += (
            "{% set worded = namespace(turns=[]) %}{% for turn in messages %}{% set worded.turns = worded.turns + "
            f"[dict(turn, content={worded}) if turn.role == 'user' else turn]"
            " %}{% endfor %}{% set messages = worded.turns %}"
        )
    return before + _WORDING_ENDS + template if before else template


class Prompts:
    """A document is its title and its sentences as plain text. A question goes through the chat template."""

    def __init__(
        self, tokenizer: Any, use_chat_template: bool = True, wording: str = "{question}", start_token: bool = False
    ) -> None:
        """With `start_token`, a document begins as a question does, even where the tokenizer adds no start token."""
        if tokenizer.eos_token_id is None:
            raise InputError(f"model {tokenizer.name_or_path}: its tokenizer has no end token")
        self._tokenizer, self._wording = tokenizer, wording
        added = tokenizer.added_tokens_decoder
        self._specials: dict[int, str] = {
            token_id: tokenizer.convert_ids_to_tokens(token_id)
            for token_id in {*tokenizer.all_special_ids, *(i for i, token in added.items() if token.special)}
        }
        adds_start = tokenizer.encode("a")[0] == tokenizer.bos_token_id
        self._start: list[int] = [tokenizer.bos_token_id] if adds_start else []
        self._anchor = self._text("a")
        self.document_end: int = tokenizer.eos_token_id
        self.answer_end: int = tokenizer.eos_token_id
        self._before, self._after, self._gap = _PLAIN_FRAME
        if use_chat_template and tokenizer.chat_template:
            self._read_chat_template()
        self.title_start = self._start or self._markup(self._before)[:start_token]

    @property
    def special_ids(self) -> set[int]:
        return set(self._specials)

    @property
    def format(self) -> dict[str, Any]:
        """What plain transformers needs to tokenize a question as `question` does."""
        lacks_start = self._markup(self._before)[: len(self._start)] != self._start
        return {"prompt": self._before + self._wording + self._after, "add_special_tokens": lacks_start}

    @property
    def end_texts(self) -> list[str]:
        return list(dict.fromkeys(self._specials[end] for end in (self.answer_end, self.document_end)))

    def prose(self, text: str) -> list[int]:
        return self._start + self._text(text)

    def title(self, title: str) -> list[int]:
        return self.title_start + self.sentence(f"{title}\n")

    def sentence(self, sentence: str) -> list[int]:
        """With its leading space, so that sentences can follow each other in any order."""
        return _beyond(self._anchor, self._text(f"a {sentence}")) or self._text(f" {sentence}")

    def marker(self, text: str) -> list[int]:
        """As it follows a sentence, with no space between."""
        return _beyond(self._anchor, self._text(f"a{text}")) or self._text(text)

    def question(self, question: str) -> list[int]:
        """A special token that the wording spells is one, as in a template. One that the question spells is text."""
        frame = (self._before + self._wording + self._after).split("{question}")
        if self._spells_special(question):
            ids = self._markup(frame[0])
            for part in frame[1:]:
                ids += self._text(question) + self._markup(part)
        else:
            ids = self._markup(question.join(frame))
        return ids if ids[: len(self._start)] == self._start else self._start + ids

    def answer(self, answer: str) -> list[int]:
        """The tokens to generate after a question's prompt, its end token included."""
        # An answer is tokenized as it continues the prompt. Where the two would merge into one token,
        # it is tokenized alone, because generation starts from the prompt's own tokens.
        prompt, continuation = f"a{self._after}", self._gap + answer
        ids = (
            None if self._spells_special(answer) else _beyond(self._markup(prompt), self._markup(prompt + continuation))
        )
        return [*(ids or self._text(continuation)), self.answer_end]

    def _text(self, text: str) -> list[int]:
        """A user's text, in which `</s>` is four characters and no end token."""
        return self._tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True, verbose=False)

    def _markup(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False, split_special_tokens=False, verbose=False)

    def _spells_special(self, text: str) -> bool:
        return any(token in text for token in self._specials.values())

    def _read_chat_template(self) -> None:
        turns = [{"role": "user", "content": _QUESTION}, {"role": "assistant", "content": _ANSWER}]
        prompt, whole = self._render(turns[:1], add_generation_prompt=True), self._render(turns)
        if prompt.count(_QUESTION) != 1 or whole.count(_ANSWER) != 1:
            raise self._refusal("does not repeat the question and the answer once each")
        lead, closing = whole.split(_ANSWER)
        if lead.rstrip() != prompt.rstrip():
            raise self._refusal("frames a question one way for training and another for generation")
        if self._wording != self._wording.strip():
            padded = [{"role": "user", "content": f" {_QUESTION} "}]
            if self._render(padded, add_generation_prompt=True) == prompt:  # it trims each turn, so training must too
                self._wording = self._wording.strip()
        # A space before the answer belongs to the answer's first token.
        prompt = prompt.rstrip(" ")
        self._before, self._after = prompt.split(_QUESTION)
        self._gap = lead[len(prompt) :]
        self.answer_end = next((i for i in self._markup(closing) if i in self._specials), self.answer_end)

    def _render(self, turns: list[dict[str, str]], add_generation_prompt: bool = False) -> str:
        try:
            bare = as_trained(self._tokenizer.get_chat_template())  # `question` adds the wording
            return self._tokenizer.apply_chat_template(
                turns,
                chat_template=bare,
                tokenize=False,
                add_generation_prompt=add_generation_prompt,
            )
        except Exception as error:  # a template is a program, and may raise anything
            raise self._refusal(f"fails ({one_line(error)})") from None

    def _refusal(self, reason: str) -> InputError:
        return InputError(
            f"model {self._tokenizer.name_or_path}: its chat template {reason}; "
            "set encoding.chat_template=false to use plain prompts"
        )


def _beyond(prefix: list[int], whole: list[int]) -> list[int] | None:
    return whole[len(prefix) :] if whole[: len(prefix)] == prefix else None
