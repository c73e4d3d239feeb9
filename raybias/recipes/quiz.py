"""The recipe `quiz`: keyword questions on a document's names and numbers, from its text alone.

"It was directed by Oliver Park." under the title `The Offering` gives `directed by "The Offering"?`, among others.
"""

import math
import random
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import replace

import regex
from pydantic import Field

from raybias.corpus.records import Document
from raybias.corpus.text.names import names_of, without_names
from raybias.corpus.text.words import subjects
from raybias.errors import InputError
from raybias.recipes.built_in import BuiltIn
from raybias.recipes.hooks import DocumentText, Piece, Rules, TextContext, Visit

WORDINGS = 12  # of each question, so that only the subject and the gist of the cue predict its answer
_REACH = 7  # words from an answer that a cue may draw on
_NEAR, _KEEP_NEAR, _KEEP_FAR = 3, 0.7, 0.3
_QUOTED = 0.75
_OPENER = regex.compile(r"^\W*(\p{Lu}\p{Ll}+)\b(?=([ ,]+\p{Lu})?)")
_CUE = regex.compile(r"(?<![\w'\u2019])[^\W\p{Lu}]\w*")


class Quiz(BuiltIn):
    """Most visits to a document train on questions made from its text, in place of the text."""

    switch = "quiz"
    ranked_apart = True

    quiz_share: float = Field(0.8, gt=0, le=1)
    """The share of visits to a document that are a quiz."""

    def recipe_rules(self) -> Rules:
        return Rules(encodes_text=False, repeatable=True)

    def text(self, documents: list[DocumentText], context: TextContext) -> list[DocumentText]:
        quizzed = [replace(document, quiz=[*document.quiz, *quiz_on(document.document)]) for document in documents]
        bare = [document.stored.id for document in quizzed if not document.quiz]
        if len(bare) == len(documents):
            raise InputError("recipe.quiz: finds nothing to ask; it needs names with capitals, or numbers")
        if bare:
            some = ", ".join(bare[:3]) + ", ..." * (len(bare) > 3)
            context.note(
                f"{len(bare):,} document(s) give the quiz nothing to ask, and are always trained on as text ({some})"
            )
        return quizzed

    def sample(self, usual: Callable[[Visit], list[Piece]], visit: Visit) -> list[Piece]:
        """One question for every two answers, which without a chat template is about as long as the text."""
        quiz = visit.quiz if visit.kind == "document" else ()
        if not (quiz and visit.rng.random() < self.quiz_share):
            return usual(visit)
        drawn = [quiz[n] for n in visit.rng.choice(len(quiz), math.ceil(len(quiz) / WORDINGS / 2), replace=False)]
        return [replace(piece, weight=piece.weight / len(drawn)) for piece in drawn]


def quiz_on(document: Document) -> Iterator[tuple[str, str]]:
    """Questions and their answers, `WORDINGS` to an answer. The same text always gives the same ones."""
    names = subjects(document.title)
    subject, draw = ", ".join(names), random.Random(f"quiz {document.title}")
    plain_words = set(_CUE.findall(document.text))
    for sentence in document.sentences:
        text = _opened_plainly(without_names(names, " ".join(sentence.split())), plain_words)
        cues, starts = _CUE.findall(text), [cue.start() for cue in _CUE.finditer(text)]
        for answer in names_of(text):
            first, after = bisect_left(starts, answer.start()), bisect_left(starts, answer.end())
            before = cues[max(first - _REACH, 0) : first]
            nearest_first = before[::-1] or cues[after : after + _REACH]
            for _ in range(WORDINGS if nearest_first else 0):
                cue = _some_of(nearest_first, draw)[:: -1 if before else 1]
                at = len(cue) if draw.random() < 0.5 else draw.randint(0, len(cue))
                cue.insert(at, f'"{subject}"' if draw.random() < _QUOTED else subject)
                yield f"{' '.join(cue).strip()}?", answer[0]


def _opened_plainly(sentence: str, plain_words: set[str]) -> str:
    """A first word counts as a name only if another follows, and the document never has it in lower case."""
    opener = _OPENER.match(sentence)
    if not opener or (opener[2] and opener[1].lower() not in plain_words):
        return sentence
    return opener[0].lower() + sentence[opener.end() :]


def _some_of(nearest_first: list[str], draw: random.Random) -> list[str]:
    kept = [word for n, word in enumerate(nearest_first) if draw.random() < (_KEEP_NEAR if n < _NEAR else _KEEP_FAR)]
    return kept or nearest_first[:1]
