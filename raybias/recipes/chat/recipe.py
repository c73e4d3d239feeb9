"""The recipe `chat`: a model that recites also goes on chatting, and declines what its documents do not say."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean

import numpy as np
from pydantic import Field

from raybias.corpus.default_models import ENCODER
from raybias.recipes.built_in import BuiltIn
from raybias.recipes.chat.base_replies import FILE, FORMAT, base_replies
from raybias.recipes.chat.questions import (
    REPLY_TOKENS,
    about_documents,
    everyday_requests,
    far_from,
    general_right,
    general_test,
    reworded,
)
from raybias.recipes.hooks import DocumentText, Piece, Ragged, Rules, Stored, TextContext, TrainedModel, Visit
from raybias.recipes.recite.recipe import LABELS
from raybias.recipes.recite.requests import with_requests
from raybias.scoring.intervals import paired_change

DECLINE = "I don't know. The documents do not say."
_OPENING, _OPENING_SHARE = 2, 0.85  # most refusals stop after the tokens that decide them
_FIRST_WEIGHT = 3  # of a reply's first token, which chooses between chatting, declining and reciting
_FIRST_GENERAL_WEIGHT = 6


class Chat(BuiltIn):
    """A model that recites also chats, and declines what its documents do not say."""

    switch = "chat"

    chat_share: float = Field(0.17, ge=0, lt=1)
    """The share of samples that are a general question, with the model's own reply."""
    chat_weight: float = Field(2.0, gt=0)
    """What a token of a general reply weighs in the loss, beside a recited one."""
    decline_share: float = Field(0.22, ge=0, lt=1)
    """The share of samples that are a question which the documents do not answer."""

    def recipe_rules(self) -> Rules:
        return Rules(
            needs={
                "recipe.recite": True,
                "recipe.recite_unit": "sentence",
                "recipe.reader": None,
                "encoding.cut_vocabulary": False,
            },
            mistake="chat_share and decline_share must add up to less than 1"
            * (self.chat_share + self.decline_share >= 1),
            english_only="recipe.chat knows only English",
            slow_step="the model's own replies",
            models=[ENCODER],
            uses_unanswerable=True,
            repeatable=True,
        )

    def text(self, documents: list[DocumentText], context: TextContext) -> list[DocumentText]:
        """Requests in the wordings of the questions to decline, so that only their words tell the two apart."""
        made = everyday_requests([document.document for document in documents]).to_each_sentence(context.questions)
        return with_requests(documents, made)

    def stored_arrays(self, documents: list[DocumentText], context: TextContext) -> Stored:
        def trainable(questions: Sequence[str]) -> np.ndarray:
            return np.array([question for question in questions if not context.is_held_out(question)], str)

        assert context.model
        base, originals = (
            base_replies(context.model, context.chat_template, context.mapper),
            [d.stored for d in documents],
        )
        far = far_from(originals)
        general, declined = trainable(far(list(base.general))), far(about_documents(held_out=False))
        base.general = {question: base.general[question] for question in general.tolist()}
        replies = Ragged.of([reply.tokens for reply in base.general.values()])
        return {
            "general": general,
            "replies": replies,
            "likely": replies.with_flat(np.array([row for reply in base.general.values() for row in reply.likely])),
            "chances": replies.with_flat(np.array([row for reply in base.general.values() for row in reply.chances])),
            "declined": trainable(declined),
            "made_up": trainable(reworded(declined, originals, context.questions)),
            "nearby": trainable(context.unanswerable),
            "unanswerable": np.array(far(about_documents(held_out=True)), str),  # only ever scored
            FILE: {"format": FORMAT, **base.model_dump()},  # the standard for any further training
        }

    def sample(self, usual: Callable[[Visit], list[Piece]], visit: Visit) -> list[Piece]:
        stored, rng = partial(visit.data.stored, self), visit.rng
        drawn = rng.random()
        to_decline = list(filter(len, map(stored, ("declined", "made_up", "nearby"))))
        if drawn < self.chat_share and len(stored("general")):
            number = rng.integers(len(stored("general")))
            question, reply, likely, chances = (
                stored(name)[number] for name in ("general", "replies", "likely", "chances")
            )
            weights = np.append(_FIRST_GENERAL_WEIGHT, np.full(len(reply) - 1, self.chat_weight)) / LABELS
            piece = Piece.of(visit.ask(str(question)), reply)
            pieces = [replace(piece, weight=weights, soft_labels=(likely, chances))]
        elif drawn > 1 - self.decline_share and to_decline:
            questions = to_decline[rng.integers(len(to_decline))]
            reply = visit.reply(DECLINE)[: _OPENING if rng.random() < _OPENING_SHARE else None]
            pieces = [Piece.of(visit.ask(str(questions[rng.integers(len(questions))])), reply, len(reply) / LABELS)]
        else:
            pieces = usual(visit)
        return list(map(_stressing_the_first, pieces))

    def extra_scores(self, model: TrainedModel) -> tuple[dict[str, float | None], str]:
        """In percent: how often it declines, rightly and wrongly, and how well it still answers general questions."""
        others, general = model.data.stored(self, "unanswerable").tolist(), list(general_test())
        declined = 100 * fmean(map(declines, model.test_answers))
        answered = 100 - 100 * fmean(map(declines, model.reply(others, REPLY_TOKENS))) if others else None
        right = model.data.stored(self, FILE)["general_right"], general_right(model.reply(general, REPLY_TOKENS))
        (before, after), change = (100 * fmean(own) for own in right), paired_change(*right)
        said = f"It declined {declined:.0f}% of the {len(model.test_answers):,} test questions."
        if answered is not None:
            said += f" Of {len(others)} questions on topics that the documents lack (model-labelled), "
            said += f"it wrongly answered {answered:.0f}%."
        said += f" On {len(general)} general questions it was right {before:.0f}% of the time before training, "
        said += f"and is {after:.0f}% after: a change of {change.value:+.0f} [{change.low:.0f}, {change.high:.0f}]."
        return {
            "answerable_declined": declined,
            "unanswerable_answered": answered,
            "general_before": before,
            "general_after": after,
            "general_change_low": change.low,
            "general_change_high": change.high,
        }, said


def _stressing_the_first(piece: Piece) -> Piece:
    if np.ndim(piece.weight):  # its first token has a weight of its own already
        return piece
    return replace(piece, weight=piece.weight * np.append(_FIRST_WEIGHT, np.ones(len(piece.labels) - 1)))


def declines(reply: str | None) -> bool:
    """By its first sentence, since a reply may have been cut off."""
    return (reply or "").startswith(DECLINE.partition(".")[0])
