"""The recipe `written`."""

import random
from dataclasses import replace
from statistics import fmean

from pydantic import Field

from raybias.corpus.default_models import ABSTAINING_READER, WRITER
from raybias.corpus.text.titles import naming_its_subject, quoting, written_forms
from raybias.errors import InputError
from raybias.pretrained.question_writer import WORDINGS, write_questions
from raybias.recipes.built_in import BuiltIn
from raybias.recipes.hooks import DocumentText, Rules, TextContext


class Written(BuiltIn):
    """A small model writes questions on every sentence, and they join the training questions."""

    switch = "written"
    ranked_apart = True

    writer: str = Field(WRITER, min_length=1)
    """The causal model that writes the questions."""
    checker: str = Field(ABSTAINING_READER, min_length=1)
    """The extractive reader that must find each answer in its sentence."""
    wordings: int = Field(WORDINGS, ge=1, le=64)
    """Questions that are drawn for each fact."""

    def recipe_rules(self) -> Rules:
        english = "the default models of recipe.written know only English; name a recipe.writer and a recipe.checker"
        return Rules(
            english_only=english * (self.writer == WRITER or self.checker == ABSTAINING_READER),
            readers=[self.checker],
            models=[self.writer],
            slow_step="the model that writes questions",
            repeatable=True,
        )

    def text(self, documents: list[DocumentText], context: TextContext) -> list[DocumentText]:
        originals = [document.document for document in documents]
        written = write_questions(
            originals, writer=self.writer, reader=self.checker, wordings=self.wordings, mapper=context.mapper
        )
        if not any(map(any, written)):
            raise InputError(f"recipe.written: {self.checker} could answer none of the questions of {self.writer}")
        # A quotation mark gives a title other tokens, so titles are quoted as often as in the training questions.
        names = {document.id: written_forms(document.title)[0] for document in originals}
        naming = [(q.text, names[q.document_id]) for q in context.questions if q.document_id]
        quoted = fmean([f'"{name}"' in text for text, name in naming if name in text] or [0])
        changed = []
        for document, original, sentences in zip(documents, originals, written, strict=True):
            draw = random.Random(f"written {document.title}")
            pairs = [(naming_its_subject(question, original), answer) for own in sentences for question, answer in own]
            pairs = [(quoting(text, document.title) if draw.random() < quoted else text, a) for text, a in pairs]
            changed.append(replace(document, questions=[*document.questions, *pairs]))
        bare = sum(not own for sentences in written for own in sentences)
        context.note(
            f"recipe.written keeps {sum(len(own) for sentences in written for own in sentences):,} questions on "
            f"{sum(map(len, written)):,} sentences, of which {bare:,} have none"
        )
        return changed
