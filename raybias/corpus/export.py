"""Writes a corpus as the JSON Lines that an import reads back."""

import shlex
from dataclasses import replace
from typing import Any

from raybias.corpus.locate.indexes import doubtful_positions
from raybias.corpus.records import SPLITS, Corpus, Document, Question
from raybias.io.destinations import Claim, new_folder
from raybias.io.storage import Location, write_json_lines

DOCUMENTS = "documents.jsonl"
QUESTIONS = "questions.jsonl"


def export_corpus(corpus: Corpus, folder: Claim | Location) -> None:
    """An index that the text does not bear out is left out, so that an import locates its question afresh."""
    documents = {document.id: document for document in corpus.documents}
    doubted = {question.id for questions, _ in doubtful_positions(corpus, SPLITS) for question in questions}
    questions = (replace(q, position=None, located_by=None) if q.id in doubted else q for q in corpus.questions)
    with new_folder(folder) as scratch:
        write_json_lines(scratch / DOCUMENTS, map(_document_row, corpus.documents))
        write_json_lines(scratch / QUESTIONS, (_question_row(q, documents.get(q.document_id or "")) for q in questions))


def import_command(corpus: Corpus, folder: Location | str) -> str:
    """The command that reads an export back, with the language and pipeline that its files do not hold."""
    words = ["--docs", f"{folder}/{DOCUMENTS}"] + ["--questions", f"{folder}/{QUESTIONS}"] * bool(corpus.questions)
    words += ["--language", corpus.language] * (corpus.language != "en")
    words += ["--pipeline", corpus.pipeline] if corpus.pipeline else []
    return f"raybias corpus import {shlex.join(words)} --out DIR"


def _document_row(document: Document) -> dict[str, Any]:
    row = {"id": document.id, "title": document.title, "text": document.sentences, "split": document.split}
    return row | {name: value for name in ("source", "paraphrases") if (value := getattr(document, name))}


def _question_row(question: Question, document: Document | None) -> dict[str, Any]:
    # A question from a file that kept its own splits may differ from its document, and import
    # accepts that only from a question that names none.
    named = document if document and document.split == question.split else None
    row: dict[str, Any] = {
        "id": question.id,
        "document_id": named and named.id,
        "title": named and named.title,
        "question": question.text,
        "answer": question.answers[0],
        "index": None if question.position is None else question.position - 1,
        "split": question.split,
    }
    if len(question.answers) > 1:
        row["answers"] = question.answers
    return row | {name: value for name in ("located_by", "generator") if (value := getattr(question, name))}
