"""The recipe `borrowed`: the training questions are asked again of every other document, and a reader answers them.

`Who directed "Chowk"?` becomes `Who directed "Jules"?`, if a sentence of `Jules (film)` has the answer.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

from pydantic import Field

from raybias.corpus.default_models import ABSTAINING_READER
from raybias.corpus.records import Document, Question
from raybias.corpus.rewriting.rewriter import Rewriter
from raybias.corpus.titles import written_forms
from raybias.corpus.words import occurrences, spaced, words
from raybias.corpus.writing.rules import share_in
from raybias.errors import InputError
from raybias.io.hub import find_model
from raybias.tasks.recall.hook_arguments import DocumentText, TextContext
from raybias.tasks.recall.recipes.part import BuiltIn

_MOST_FRAMES, _MOST_ASKED = 500, 32  # that are tried on a document, and that its reader gets
_STEM = 4  # letters, so that "stars" matches "starring"
_NEIGHBOURS = 2  # words before an answer that are cues, such as "directed by"


class Frame(NamedTuple):
    """A question without its title."""

    before: str
    after: str
    cues: frozenset[str]  # stems that mark the sentence with its answer
    needed: frozenset[str]  # stems of its own that its documents had too; a document without them is not asked


class Borrowed(BuiltIn):
    switch = "borrowed"
    ranked_apart = True

    answerer: str = Field(ABSTAINING_READER, min_length=1)  # a reader that can say that a text holds no answer

    @property
    def text_name(self) -> str:
        return f"borrowed {self.answerer}"

    def text(self, documents: list[DocumentText], context: TextContext) -> list[DocumentText]:
        from spacy.lang.en.stop_words import STOP_WORDS

        from raybias.tasks.reader.api import LoadedReader

        frames = frames_of(context.questions, [document.stored for document in documents], STOP_WORDS)
        if not frames:
            raise InputError(
                "recipe.borrowed: no training question names its document's title, so none can be asked of another; "
                "use recipe.written"
            )
        lenders = {question.document_id for question in context.questions}
        asked = [[] if one.stored.id in lenders else questions_for(one.document, frames) for one in documents]
        reader = LoadedReader(find_model(self.answerer, kind="extractive"), unit="paragraph", force=False)
        answers = iter(reader.read([pair for own in asked for pair in own]))
        kept = [[(q, a) for (q, _), a in zip(own, answers, strict=False) if share_in(a, q) < 1 and a] for own in asked]
        if not any(kept):
            raise InputError(f"recipe.borrowed: {self.answerer} found no answer to a training question elsewhere")
        context.note(
            f"recipe.borrowed keeps {sum(map(len, kept)):,} of {sum(map(len, asked)):,} questions, "
            f"on {sum(map(bool, kept)):,} of the {sum(one.stored.id not in lenders for one in documents):,} "
            "documents that had none"
        )
        return [replace(one, questions=[*one.questions, *own]) for one, own in zip(documents, kept, strict=True)]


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
    names = sorted(filter(None, written_forms(document.title)), key=len, reverse=True)
    for name in names:
        if starts := occurrences(name, question):
            before, after = question[: starts[-1]], question[starts[-1] + len(name) :]
            has_other_names = any(word[0].isupper() or word[0].isdigit() for word in f"{before} {after}".split()[1:])
            return None if has_other_names else (before, after)
    return None


def questions_for(document: Document, frames: Sequence[Frame]) -> list[tuple[str, str]]:
    """Each question, with the text to read for it: the sentence that best fits its cues, made to name the title."""
    name, stems = written_forms(document.title)[0], list(map(_stems, document.sentences))
    spread = Counter(stem for own in stems for stem in own)
    (rewrites,) = Rewriter("rules").rewrite([document])
    asked = []
    for frame in frames:
        fits = [sum((1 + (cue in frame.needed)) / spread[cue] for cue in sorted(frame.cues & own)) for own in stems]
        if name and max(fits) and frame.needed <= spread.keys():
            sentence = " ".join(one.text for one in rewrites if one.position == fits.index(max(fits)) + 1)
            asked.append((frame.before + name + frame.after, sentence if name in sentence else f"{name}: {sentence}"))
    return asked[:_MOST_ASKED]
