"""The recipe `recite`: recite, then answer, after Zhu et al. 2024 (arXiv 2403.07805)."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field

from raybias.corpus.default_models import READER
from raybias.documents.lines import words
from raybias.modeling.piece import Piece, shared_opening
from raybias.recipes.built_in import BuiltIn
from raybias.recipes.hooks import AnswerFormat, DocumentText, Rules, Stored, TextContext, TokenRows, Visit
from raybias.recipes.hooks.arguments import AFTER_KEYWORD
from raybias.recipes.recite.replies import replies_of
from raybias.recipes.recite.requests import REQUESTS, Requests, examples_from, with_requests

MARKER = "\nAnswer:"
_FEWEST_REQUESTS, _REQUESTS_TO_A_WORD = 100, 2
_BEYOND = 3  # tokens of an opening past the one that tells it from every other
_KEYWORD = {"passage": 0.25, "sentence": 0.1}  # its weight, and that of all the guesses at it
LABELS = 32  # that weigh as one sample. All weigh alike, or long passages would be learnt last


class Recitation(BuiltIn):
    """The reply to a question is the text that it is about, from which a reader or the model takes the answer."""

    switch = "recite"

    reader: str | None = Field(READER, min_length=1)
    """The extractive reader that answers from the recited text. With `null`, the model goes on to answer."""
    recite_unit: Literal["passage", "sentence"] = "passage"
    """What is recited. A sentence comes without its title."""
    recite_keyword: bool = False
    """Open a sentence with one of its rare words, from which a model finds it more easily. A passage always is."""
    opening_share: float = Field(0.85, ge=0, lt=1)
    """The share of its samples that stop once the reply has found its text."""

    @property
    def _has_keyword(self) -> bool:
        return self.recite_keyword or self.recite_unit == "passage"

    def recipe_rules(self) -> Rules:
        english = "the default reader of recipe.recite knows only English; name another recipe.reader, or null"
        return Rules(
            # It builds a document's sample in its own way, on which these cannot act.
            excludes=[
                "dar",
                "shuffle",
                "standalone",
                "paraphrases",
                "titles",
                "masked",
                "spans",
                "quiz",
                "written",
                "borrowed",
            ],
            weighs_labels=True,
            english_only=english * (self.reader == READER),
            readers=[self.reader] if self.reader else [],
            encodes_text=False,
            length_factor=2,
            continues_documents=False,
            repeatable=True,
        )

    def text(self, documents: list[DocumentText], context: TextContext) -> list[DocumentText]:
        originals = [document.document for document in documents]
        requests = Requests(originals, examples_from(context.questions, originals))
        if self.recite_unit == "sentence":
            made = requests.to_each_sentence(context.questions)
        else:
            counts = (max(_FEWEST_REQUESTS, _REQUESTS_TO_A_WORD * len(words(one.text))) for one in originals)
            made = [list(requests.to(one, count)) for one, count in zip(originals, counts, strict=True)]
        return with_requests(documents, made)

    def stored_arrays(self, documents: list[DocumentText], context: TextContext) -> Stored:
        """Like any training question, a request that is too long or repeats a val or test question is left out."""
        prompts, positions, repeats = [], [], 0
        for document in documents:
            made = document.extra[REQUESTS]
            kept = [(context.prompts.question(text), n) for text, n in made if not context.is_held_out(text)]
            fitting = [(ids, context.moved(document, n)) for ids, n in kept if len(ids) <= context.max_tokens]
            prompts.append([ids for ids, _ in fitting])
            positions += [position for _, position in fitting]
            repeats += len(made) - len(kept)
        if repeats:
            context.note(f"{repeats:,} made-up request(s) repeat a val or test question and are not trained on")
        marker = TokenRows.of([[] if self.reader else context.prompts.marker(MARKER)])
        stored = {"requests": TokenRows.of_groups(prompts), "positions": np.array(positions), "marker": marker}
        if self.recite_keyword:
            stored["after_keyword"] = TokenRows.of([context.prompts.marker(AFTER_KEYWORD)])
        return stored

    def answer(self, usual: AnswerFormat) -> AnswerFormat:
        titled, after = self.recite_unit == "passage", "" if self.reader else MARKER
        own = {"recites": True, "titled": titled, "keyword": self.recite_keyword and not titled}
        return usual.model_copy(update=own | {"reader": self.reader, "after": after})

    def sample(self, usual: Callable[[Visit], list[Piece]], visit: Visit) -> list[Piece]:
        data, requests, answer = visit.data, visit.data.stored(self, "requests"), None
        if visit.kind == "document":
            if not len(rows := np.arange(*requests.offsets[visit.number : visit.number + 2])):
                return usual(visit)
            # Every sentence is a reply of its own, so a long document needs more visits than a short one.
            row = visit.rng.choice(rows if self.recite_unit == "passage" else len(requests.values))
            document = np.searchsorted(requests.offsets, row, "right") - 1
            prompt, position = requests.values[row], data.stored(self, "positions")[row]
        else:
            document, position = data.question_documents[visit.number], data.question_positions[visit.number]
            if document < 0 or (self.recite_unit == "sentence" and not position):  # nobody knows what it should recite
                other = int(visit.rng.integers(len(data.titles)))
                return self.sample(usual, replace(visit, kind="document", number=other))
            prompt, answer = data.questions[visit.number], data.answers[visit.number]
        after_keyword = tuple(data.stored(self, "after_keyword")[0]) if self.recite_keyword else ()
        replies = replies_of(data, self.recite_unit == "sentence", after_keyword)
        reply, opening = replies.to(int(document), int(position) or 1, visit.rng)
        if self.reader:
            reply = np.append(reply, data.answer_end)
        else:
            reply = np.concatenate([reply, data.stored(self, "marker")[0], *([] if answer is None else [answer])])
        if (self.reader or answer is None) and visit.rng.random() < self.opening_share:
            reply = reply[: opening + _BEYOND]
        piece = Piece.of(prompt, reply, len(reply) / LABELS)
        return [_guessing_the_keyword(piece, visit, _KEYWORD[self.recite_unit]) if self._has_keyword else piece]


def _guessing_the_keyword(piece: Piece, visit: Visit, weight: float) -> Piece:
    """After every token of the question too. With one label a sample, a model hardly learns which words matter."""
    guesses = max(0, len(piece.prompt) - shared_opening(piece.prompt, visit.ask("")) - 1)
    early = np.full(guesses, weight / max(1, guesses))
    weights = np.concatenate([early, [weight], np.full(len(piece.labels) - 1, piece.weight)])
    return Piece(piece.inputs, np.append(np.repeat(piece.labels[0], guesses), piece.labels), weights)
