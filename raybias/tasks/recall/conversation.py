"""Questions beside the documents: general ones, and ones that they cannot answer. All are model-written."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, Self

from pydantic import Field

from raybias.io.hub import ModelSource
from raybias.io.storage import read_stored, write_json
from raybias.scoring.predictions import Prediction
from raybias.strict import Settings

FORMAT = 1
_BASE = "base_replies.json"
DECLINE = "I don't know. The documents do not say."
REPLY_TOKENS = 32  # of a general reply, that are scored
# The cosine with a sentence from which the documents may answer a question. Such a one is neither declined nor scored.
MAY_BE_ANSWERED = 0.4
_FOLDER = Path(__file__).parent / "conversations"
_HELD_OUT = 6  # one question about documents in so many is only ever scored


class BaseReply(Settings):
    """How the base model begins its greedy reply."""

    tokens: list[int]
    likely: list[list[int]]  # the tokens that it finds likeliest at each place
    chances: list[list[float]]  # their probabilities


class Conversation(Settings):
    """What the recipe `chat` trains on and is scored on, for one model and one corpus."""

    general: dict[str, BaseReply] = Field(default_factory=dict)
    declined: list[str] = Field(default_factory=list)  # that the documents seem not to answer
    made_up: list[str] = Field(default_factory=list)  # their words, in the wordings of other questions
    nearby: list[str] = Field(default_factory=list)  # the corpus's own training questions that have no answer
    unanswerable: list[str] = Field(default_factory=list)  # more like `declined`, which are not trained on
    general_before: float = 0.0  # the untrained model's score on the general test

    def save_base(self, folder: Path) -> None:
        """Keeps the base model's replies and score with an export, as the standard for any further training."""
        write_json(folder / _BASE, {"format": FORMAT, **self.model_dump(include={"general", "general_before"})})

    @classmethod
    def base_of(cls, source: ModelSource) -> Self | None:
        if not (path := source.file(_BASE)):
            return None
        stored = read_stored(path, FORMAT)
        return cls(general=stored["general"], general_before=stored["general_before"])


def general_questions() -> list[str]:
    return _lines("general.txt")


def general_test() -> dict[str, list[str]]:
    """Each question, with the words of which a right reply holds one."""
    return {question: answers for question, *answers in (line.split("\t") for line in _lines("general_test.tsv"))}


def about_documents(held_out: bool) -> list[str]:
    """What people ask of handbooks and manuals."""
    return [line for n, line in enumerate(_lines("about_documents.txt")) if (n % _HELD_OUT == 0) == held_out]


def general_score(replies: Sequence[str | None]) -> float:
    return 100 * fmean(
        any(re.search(rf"\b{re.escape(answer)}\b", reply or "", re.IGNORECASE) for answer in answers)
        for answers, reply in zip(general_test().values(), replies, strict=True)
    )


def chat_scores(
    conversation: Conversation, reply_to: Callable[[Sequence[str], int], list[str | None]], test: Sequence[Prediction]
) -> dict[str, Any]:
    answered = [not _declines(reply) for reply in reply_to(conversation.unanswerable, REPLY_TOKENS)]
    return {
        "unanswerable_answered": 100 * fmean(answered) if answered else None,
        "unanswerable_n": len(answered),
        "answerable_declined": 100 * fmean(_declines(prediction.prediction) for prediction in test),
        "answerable_n": len(test),
        "general_before": conversation.general_before,
        "general_after": general_score(reply_to(list(general_test()), REPLY_TOKENS)),
        "general_n": len(general_test()),
    }


def _declines(reply: str | None) -> bool:
    """By its first sentence, since a reply may have been cut off."""
    return (reply or "").startswith(DECLINE.partition(".")[0])


def _lines(name: str) -> list[str]:
    return (_FOLDER / name).read_text("utf-8").splitlines()
