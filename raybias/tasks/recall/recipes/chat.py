"""The recipe `chat`: a model that recites also goes on chatting, and declines what its documents do not say."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from pydantic import Field

from raybias.corpus.records import Document, join_sentences
from raybias.modeling.piece import Piece
from raybias.tasks.recall.conversation import DECLINE, about_documents
from raybias.tasks.recall.hook_arguments import DocumentText, TextContext, Visit
from raybias.tasks.recall.recipes.part import BuiltIn
from raybias.tasks.recall.recipes.recitation import LABELS
from raybias.tasks.recall.recipes.requests import Example, Requests

_OPENING, _OPENING_SHARE = 2, 0.85  # most refusals stop after the tokens that decide them
_GENERAL_WEIGHT = 2
_FIRST_WEIGHT = 3  # of a reply's first token, which chooses between chatting, declining and reciting


class Chat(BuiltIn):
    switch = "chat"
    tokenizes = True

    chat_share: float = Field(0.17, ge=0, lt=1)  # of the samples: a general question, and the model's own reply
    decline_share: float = Field(0.22, ge=0, lt=1)  # of the samples: a question that the documents do not answer

    def text(self, documents: list[DocumentText], context: TextContext) -> list[DocumentText]:
        """Requests in the wordings of the questions to decline, so that only their words tell the two apart."""
        made = everyday_requests([document.document for document in documents]).to_each_sentence(context.questions)
        return [replace(one, requests=[*one.requests, *own]) for one, own in zip(documents, made, strict=True)]

    def sample(self, usual: Callable[[Visit], list[Piece]], visit: Visit) -> list[Piece]:
        conversation, rng = visit.data.tokens.conversation, visit.rng
        drawn = rng.random()
        to_decline = list(filter(None, (conversation.declined, conversation.made_up, conversation.nearby)))
        if drawn < self.chat_share and conversation.general:
            question, base = list(conversation.general.items())[rng.integers(len(conversation.general))]
            piece = Piece.of(visit.ask(question), np.array(base.tokens), _GENERAL_WEIGHT * len(base.tokens) / LABELS)
            pieces = [replace(piece, soft_labels=(np.array(base.likely), np.array(base.chances)))]
        elif drawn > 1 - self.decline_share and to_decline:
            questions = to_decline[rng.integers(len(to_decline))]
            reply = visit.data.encode(DECLINE, "answer")[: _OPENING if rng.random() < _OPENING_SHARE else None]
            pieces = [Piece.of(visit.ask(questions[rng.integers(len(questions))]), reply, len(reply) / LABELS)]
        else:
            pieces = usual(visit)
        return list(map(_stressing_the_first, pieces))


def everyday_requests(documents: Sequence[Document], others: Sequence[Example] = ()) -> Requests:
    """Worded as people ask about handbooks and manuals."""
    from spacy.lang.en.stop_words import STOP_WORDS

    everyday = [Example(question, as_document(question)) for question in about_documents(held_out=False)]
    return Requests(documents, [*everyday, *others], STOP_WORDS)


def as_document(text: str) -> Document:
    return Document(text, "", *join_sentences([text]), "train")


def _stressing_the_first(piece: Piece) -> Piece:
    return replace(piece, weight=piece.weight * np.append(_FIRST_WEIGHT, np.ones(len(piece.labels) - 1)))
