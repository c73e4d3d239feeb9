"""The recipe `borrowed`: the training questions are asked again of every other document, and a reader answers them.

`Who directed "Chowk"?` becomes `Who directed "Jules"?`, if a sentence of `Jules (film)` has the answer.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import regex
from pydantic import Field

from raybias.corpus.default_models import ABSTAINING_READER
from raybias.corpus.questions.rules import share_in
from raybias.corpus.records import Document, Question
from raybias.corpus.rewriting.protocol import text_at
from raybias.corpus.rewriting.rewriter import Rewriter
from raybias.corpus.text.titles import written_forms
from raybias.corpus.text.words import occurrences, spaced, subjects
from raybias.documents.lines import words
from raybias.errors import InputError
from raybias.io.hub import find_model
from raybias.recipes.built_in import BuiltIn
from raybias.recipes.hooks import DocumentText, Rules, TextContext

_MOST_FRAMES = 500  # that are tried on a document
_MOST_ASKED = 16  # on a sentence; a limit for the whole document would cut the rarer questions, on late sentences
_OTHER_NAME = regex.compile(r"(?<=\W)(?!I\b)[\p{Lu}\d]")
_STEM = 4  # letters, so that "stars" matches "starring"
_NEIGHBOURS = 2  # words before an answer that are cues, such as "directed by"


class Frame(NamedTuple):
    """A question without its title."""

    before: str
    after: str
    cues: frozenset[str]  # stems that mark the sentence with its answer
    needed: frozenset[str]  # stems of its own that its documents had too; a document without them is not asked


class Borrowed(BuiltIn):
    """The training questions are asked again of the other documents, and an extractive reader gives the answers."""

    switch = "borrowed"
    ranked_apart = True

    answerer: str = Field(ABSTAINING_READER, min_length=1)
    """The extractive reader that answers borrowed questions. It must be able to abstain."""

    def recipe_rules(self) -> Rules:
        return Rules(
            english_only="recipe.borrowed knows only English",
            readers=[self.answerer],
            slow_step="the reader that answers borrowed questions",
            repeatable=True,
        )

    def text(self, documents: list[DocumentText], context: TextContext) -> list[DocumentText]:
        from spacy.lang.en.stop_words import STOP_WORDS

        from raybias.pretrained.reader.reader import LoadedReader

        frames = frames_of(context.questions, [document.stored for document in documents], STOP_WORDS)
        if not frames:
            raise InputError(
                "recipe.borrowed: no training question names its document's title and nothing else, "
                "so none can be asked of another document; use recipe.written"
            )
        asked = _to_ask(documents, context, frames)
        if not any(asked):
            raise InputError("recipe.borrowed: no training question fits another document; use recipe.written")
        reader = LoadedReader(find_model(self.answerer, kind="extractive"), unit="paragraph", force=False)
        answers = iter(reader.read([pair for own in asked for pair in own]))
        kept = [[(q, a) for (q, _), a in zip(own, answers, strict=False) if a and share_in(a, q) < 1] for own in asked]
        if not any(kept):
            raise InputError(f"recipe.borrowed: {self.answerer} could answer none of the borrowed questions")
        context.note(
            f"recipe.borrowed asks {sum(map(len, asked)):,} questions, and its reader answers "
            f"{sum(map(len, kept)):,}, on {sum(map(bool, kept)):,} of the {len(documents):,} documents"
        )
        return [replace(one, questions=[*one.questions, *own]) for one, own in zip(documents, kept, strict=True)]


def _to_ask(documents: list[DocumentText], context: TextContext, frames: list[Frame]) -> list[list[tuple[str, str]]]:
    """Nothing that could be taught two answers: a real training question, or one on a name that is shared."""
    lenders = {question.document_id for question in context.questions}
    real = {words(question.text) for question in context.questions}
    names = Counter(words(_name(one.title)) for one in documents)
    waiting = [one for one in documents if not (one.stored.split == "train" and one.stored.id in lenders)]
    alone = {one.stored.id for one in waiting if names[words(_name(one.title))] == 1}
    if shared := [one.stored.id for one in waiting if one.stored.id not in alone]:
        context.note(f'recipe.borrowed leaves out {len(shared):,} document(s) that share a title, first "{shared[0]}"')
    asked = [questions_for(one.document, frames) if one.stored.id in alone else [] for one in documents]
    return [[pair for pair in own if words(pair[0]) not in real] for own in asked]


def _name(title: str) -> str:
    """What a question calls the document: its title without a suffix, or a passage's last heading."""
    return (subjects(title) or [""])[-1]


def frames_of(questions: Sequence[Question], documents: Sequence[Document], stop_words: Collection[str]) -> list[Frame]:
    """Of the questions that name their document and nothing else of it. The commonest wordings come first."""
    by_id = {document.id: document for document in documents}
    found: dict[tuple[str, str], list[Frame]] = {}
    for question in questions:
        if (document := by_id.get(question.document_id or "")) and (wording := _without_title(question.text, document)):
            lead, answer, _ = spaced(document.text).partition(spaced(question.answers[0]))
            own = _stems(" ".join(wording), stop_words)
            near = _stems(" ".join(lead.split()[-_NEIGHBOURS:]) if answer else "", stop_words)
            found.setdefault(wording, []).append(Frame(*wording, own | near, own & _stems(document.text)))
    commonest = sorted(found.values(), key=len, reverse=True)[:_MOST_FRAMES]
    return [reduce(_joined, alike) for alike in commonest]


def _joined(one: Frame, other: Frame) -> Frame:
    return one._replace(cues=one.cues | other.cues, needed=one.needed & other.needed)


def _stems(text: str, stop_words: Collection[str] = ()) -> frozenset[str]:
    return frozenset(word[:_STEM] for word in words(text) if word not in stop_words)


def _without_title(question: str, document: Document) -> tuple[str, str] | None:
    names = sorted(filter(None, [*written_forms(document.title), _name(document.title)]), key=len, reverse=True)
    for name in names:
        if starts := occurrences(name, question):
            before, after = question[: starts[-1]], question[starts[-1] + len(name) :]
            return None if _OTHER_NAME.search(f"{before} {after}".lstrip()) else (before, after)
    return None


def questions_for(document: Document, frames: Sequence[Frame]) -> list[tuple[str, str]]:
    """Each question, with the text to read for it: the sentence that best fits its cues, made to name the title."""
    name, stems = _name(document.title), list(map(_stems, document.sentences))
    spread = Counter(stem for own in stems for stem in own)
    (rewrites,) = Rewriter("rules").rewrite([document])
    asked: dict[int, list[str]] = {}
    for frame in frames:
        fits = [sum((1 + (cue in frame.needed)) / spread[cue] for cue in sorted(frame.cues & own)) for own in stems]
        if name and max(fits) and frame.needed <= spread.keys():
            asked.setdefault(fits.index(max(fits)) + 1, []).append(frame.before + name + frame.after)
    found = []
    for position, questions in sorted(asked.items()):
        sentence = text_at(rewrites, position)
        text = sentence if name in sentence else f"{name}: {sentence}"
        found += [(question, text) for question in questions[:_MOST_ASKED]]
    return found
