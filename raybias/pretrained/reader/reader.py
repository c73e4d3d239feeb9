"""A trained model that answers questions about a text."""

import os
import re
import warnings
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Literal

from raybias.corpus.records import Corpus, Document
from raybias.corpus.rewriting.rewriter import Rewriter
from raybias.corpus.text.sentences import Splitter
from raybias.errors import InputError
from raybias.hardware.devices import best_device
from raybias.hardware.out_of_memory import halving
from raybias.io.hub import ModelSource, find_model
from raybias.pretrained.reader.encoders import load_encoder, longest_input
from raybias.pretrained.reader.model import SpanModel
from raybias.pretrained.reader.model_folder import stored_style
from raybias.pretrained.reader.predictions import predict
from raybias.pretrained.reader.spans import Answer, Query, answer_all
from raybias.pretrained.reader.style import Style
from raybias.pretrained.reader.windows import Framer
from raybias.scoring.predictions import Prediction

MAX_TEXT_CHARACTERS = 1_000_000
_BATCH_SIZE = 64

Unit = Literal["paragraph", "sentence"]


class Reader:
    """Answers questions with a folder from `raybias export`, or with any extractive model from the hub.

    `unit`, `force` and `language` default to how the model was trained; one from elsewhere reads English
    paragraphs, and must answer. A `decontextualizer` acts on sentences only, and is `rules` unless named.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        *,
        unit: Unit | None = None,
        force: bool | None = None,
        decontextualizer: str | None = None,
        language: str | None = None,
    ) -> None:
        source = find_model(os.fspath(model), kind="extractive")
        self._loaded = LoadedReader(
            source, unit=unit, force=force, decontextualizer=decontextualizer, language=language
        )

    def ask(self, question: str, text: str, *, title: str = "") -> Answer:
        """The answer, with its sentence, confidence and offsets. Its text is empty if the reader abstains."""
        return self._loaded.ask(question, text, title)


def splitter_for(source: ModelSource, language: str | None, pipeline: str | None = None) -> Splitter:
    """Splits sentences as the model's corpus was split, unless the user says otherwise."""
    style = stored_style(source) or Style()
    if language not in (None, style.language) or pipeline:
        return Splitter(language or style.language, pipeline)
    return Splitter(style.language, style.pipeline)


class LoadedReader:
    def __init__(
        self,
        source: ModelSource,
        note: Callable[[str], None] = warnings.warn,
        unit: Unit | None = None,
        force: bool | None = None,
        decontextualizer: str | None = None,
        language: str | None = None,
        check_rewrites: bool = True,
        force_if_unknown: bool = True,
    ) -> None:
        if unit not in (None, "paragraph", "sentence"):
            raise InputError(f'unit "{unit}": expected paragraph or sentence')
        longest = min(Style().max_tokens, longest_input(source))
        own = stored_style(source) or Style(force=force_if_unknown, max_tokens=longest, overlap=longest // 3)
        self.style = own.model_copy(update={"unit": unit or own.unit, "force": own.force if force is None else force})
        if self.style.unit == "paragraph" and (decontextualizer or not check_rewrites):
            raise InputError(
                f"model {source.name}: reads whole paragraphs, which are not rewritten; ask for the unit sentence"
            )
        self._note, self._rewriter = note, Rewriter(decontextualizer or "rules", check_rewrites, note)
        self._from_a_file = (decontextualizer or "").startswith("file:")
        self._spans = lru_cache(maxsize=256)(splitter_for(source, language).spans)
        self.model = SpanModel(load_encoder(source, trained=True), Framer(source.tokenizer(), self.style))
        self.model.to(best_device())

    def ask(self, question: str, text: str, title: str) -> Answer:
        for name, given in {"question": question, "text": text, "title": title}.items():
            if not isinstance(given, str) or re.search("[\ud800-\udfff]", given):
                raise InputError(f"the {name} must be a string of valid Unicode")
            if not (given.strip() or name == "title") or len(given) > MAX_TEXT_CHARACTERS:
                raise InputError(f"the {name} must hold 1 to {MAX_TEXT_CHARACTERS:,} characters")
        if self._from_a_file:
            raise InputError("a file of rewrites serves only the SQuAD-style file that it numbers")
        if self.model.framer.shortens(question):
            self._note(f"only the question's first {self.model.framer.question_tokens} tokens are read")
        document = Document("of this text", title, text, self._spans(text, title), "test")
        rewrites = self._rewriter.rewrite([document])[0] if self.style.unit == "sentence" else None
        return next(answer_all(self.model, self.style, [Query(question, document, rewrites)], _BATCH_SIZE))[0]

    def read(self, asked: Sequence[tuple[str, str]]) -> list[str]:
        return [answer.text for answer in self.answers(asked)]

    def answers(self, asked: Sequence[tuple[str, str]]) -> list[Answer]:
        """The answer to each question from its own text. It is empty where the text is."""
        whole = self.style.unit == "paragraph"
        texts = dict.fromkeys(text for _, text in asked if text.strip())
        documents = {t: Document("", "", t, ((0, len(t)),) if whole else self._spans(t, ""), "test") for t in texts}
        rewrites = {} if whole else dict(zip(texts, self._rewriter.rewrite(list(documents.values())), strict=True))
        queries = {(q, text): Query(q, documents[text], rewrites.get(text)) for q, text in asked if text in texts}
        answers = dict(
            zip(queries, answer_all(self.model, self.style, list(queries.values()), _BATCH_SIZE), strict=True)
        )
        return [answers[pair][0] if pair in answers else Answer("", 1.0) for pair in asked]

    def predict(self, corpus: Corpus, at_once: int | None = None) -> list[Prediction]:
        documents: Sequence[Document] = corpus.documents if self.style.unit == "sentence" else ()
        rewrites = dict(zip((document.id for document in documents), self._rewriter.rewrite(documents), strict=True))
        if self._rewriter.rejected:
            self._note(f"{self._rewriter.rejected:,} rewrite(s) lost a name or a number, and were not used")
        self.model.framer.note_long_questions(corpus.questions, self._note)
        answer = partial(predict, self.model, self.style, corpus, corpus.questions, rewrites)
        return halving(answer, at_once or _BATCH_SIZE, self._note)
