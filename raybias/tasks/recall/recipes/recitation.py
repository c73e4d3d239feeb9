"""The recipe `recite`: recite, then answer, after Zhu et al. 2024 (arXiv 2403.07805)."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field

from raybias.corpus.default_models import READER
from raybias.corpus.text.words import words
from raybias.modeling.piece import Piece, shared_opening
from raybias.tasks.recall.hook_arguments import AnswerFormat, DocumentText, TextContext, Visit
from raybias.tasks.recall.recipes.part import BuiltIn
from raybias.tasks.recall.recipes.requests import Requests, examples_from

MARKER = "\nAnswer:"
_FEWEST_REQUESTS, _REQUESTS_TO_A_WORD = 100, 2
_BEYOND = 3  # tokens of an opening past the one that tells it from every other
_KEYWORD = 0.25  # its weight, and that of all the guesses at it
LABELS = 32  # that weigh as one sample. All weigh alike, or long passages would be learnt last


class Recitation(BuiltIn):
    """The reply to a question is the text that it is about, from which a reader or the model takes the answer."""

    switch = "recite"
    stretch = 2

    reader: str | None = Field(READER, min_length=1)  # None: the model goes on to give the answer
    recite_unit: Literal["passage", "sentence"] = "passage"
    opening_share: float = Field(0.85, ge=0, lt=1)  # of the samples, which stop once the reply has found its text

    @property
    def text_name(self) -> str:
        return f"recite {self.reader} {self.recite_unit}"

    def text(self, documents: list[DocumentText], context: TextContext) -> list[DocumentText]:
        originals = [document.document for document in documents]
        requests = Requests(originals, examples_from(context.questions, originals))
        if self.recite_unit == "sentence":
            made = requests.to_each_sentence(context.questions)
        else:
            counts = (max(_FEWEST_REQUESTS, _REQUESTS_TO_A_WORD * len(words(one.text))) for one in originals)
            made = [list(requests.to(one, count)) for one, count in zip(originals, counts, strict=True)]
        return [replace(document, requests=own) for document, own in zip(documents, made, strict=True)]

    def answer(self, usual: AnswerFormat) -> AnswerFormat:
        titled, after = self.recite_unit == "passage", "" if self.reader else MARKER
        return usual.model_copy(update={"recites": True, "titled": titled, "reader": self.reader, "after": after})

    def sample(self, usual: Callable[[Visit], list[Piece]], visit: Visit) -> list[Piece]:
        tokens, answer = visit.data.tokens, None
        if visit.kind == "document":
            if not len(rows := tokens.requests[visit.number] if len(tokens.requests) else ()):
                return usual(visit)
            # Every sentence is a reply of its own, so a long document needs more visits than a short one.
            row = visit.rng.choice(rows if self.recite_unit == "passage" else len(tokens.request_prompts))
            document = np.searchsorted(tokens.requests.offsets, row, "right") - 1
            prompt, position = tokens.request_prompts[row], tokens.request_positions[row]
        else:
            document, position = tokens.question_documents[visit.number], tokens.question_positions[visit.number]
            if document < 0 or (self.recite_unit == "sentence" and not position):  # nobody knows what it should recite
                other = int(visit.rng.integers(len(tokens.titles)))
                return self.sample(usual, replace(visit, kind="document", number=other))
            prompt, answer = tokens.questions[visit.number], tokens.answers[visit.number]
        replies = visit.data.replies(self.recite_unit)
        reply, opening = replies.to(int(document), int(position) or 1, visit.rng)
        if self.reader:
            reply = np.append(reply, tokens.answer_end)
        else:
            reply = np.concatenate([reply, tokens.answer_marker, *([] if answer is None else [answer])])
        if (self.reader or answer is None) and visit.rng.random() < self.opening_share:
            reply = reply[: opening + _BEYOND]
        piece = Piece.of(prompt, reply, len(reply) / LABELS)
        return [_guessing_the_keyword(piece, visit) if self.recite_unit == "passage" else piece]


def _guessing_the_keyword(piece: Piece, visit: Visit) -> Piece:
    """After every token of the question too. With one label a sample, a model hardly learns which words matter."""
    guesses = max(0, len(piece.prompt) - shared_opening(piece.prompt, visit.ask("")) - 1)
    early = np.full(guesses, _KEYWORD / max(1, guesses))
    weights = np.concatenate([early, [_KEYWORD], np.full(len(piece.labels) - 1, piece.weight)])
    return Piece(piece.inputs, np.append(np.repeat(piece.labels[0], guesses), piece.labels), weights)
