"""Writes a corpus as the JSON Lines that an import reads back."""

from typing import Any

from raybias.corpus.records import Corpus, Document, Question
from raybias.io.destinations import Claim, Layout, new_folder
from raybias.io.storage import Location, write_json_lines

DOCUMENTS = "documents.jsonl"
QUESTIONS = "questions.jsonl"
# Users give their own files these names too, so a folder with no record must also start as `_document_row` does.
LAYOUT = Layout(
    (DOCUMENTS,),
    r"(documents|questions)\.jsonl",
    rb'\{"id": ".*", "title": ".*", "text": \[.*\], "split": "(train|val|test)"',
)


def export_corpus(corpus: Corpus, folder: Claim | Location) -> None:
    documents = {document.id: document for document in corpus.documents}
    with new_folder(folder) as scratch:
        write_json_lines(scratch / DOCUMENTS, map(_document_row, corpus.documents))
        write_json_lines(
            scratch / QUESTIONS,
            (_question_row(q, documents.get(q.document_id or "")) for q in corpus.questions),
        )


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
