"""Builds a corpus from files of documents and questions: links them, locates answers and assigns splits."""

from collections.abc import Sequence
from pathlib import Path

from raybias.corpus.jsonlines import read_rows
from raybias.corpus.locate import TitleIndex, locate_answer
from raybias.corpus.records import Corpus, Document, Question, Split
from raybias.corpus.rows import DocumentRow, QuestionRow, parse_document, parse_question
from raybias.corpus.splits import SplitShares, draw_splits


def import_corpus(
    document_files: Sequence[Path], question_files: Sequence[tuple[Path, Split | None]], shares: SplitShares
) -> Corpus:
    asked = [parse_question(row, split) for path, split in question_files for row in read_rows(path)]
    documents = _read_documents(document_files)
    links = _link(asked, documents)
    ids = _question_ids(asked)

    given = _given_splits(asked, links, documents)
    given_names = {*given.values(), *(question.split for question in asked if question.split)}
    # A question about no known document is split on its own.
    units = [link or f"question {question_id}" for link, question_id in zip(links, ids, strict=True)]
    undecided = {unit for unit, q in zip(units, asked, strict=True) if not q.split and unit not in given}
    drawn = draw_splits(undecided, shares, given_names)

    questions = []
    for question, question_id, link, unit in zip(asked, ids, links, units, strict=True):
        position, located_by = _position(question, documents[link] if link else None)
        split = question.split or drawn.get(unit) or _split_beside_given(question, documents[unit], given[unit])
        questions.append(Question(question_id, link, question.text, question.answers, position, located_by, split))
    splits = drawn | given
    return Corpus(
        tuple(Document(d.id, d.title, d.text, d.spans, splits.get(d.id, "train")) for d in documents.values()),
        tuple(questions),
    )


def _read_documents(paths: Sequence[Path]) -> dict[str, DocumentRow]:
    documents: dict[str, DocumentRow] = {}
    for row in (row for path in paths for row in read_rows(path)):
        document = parse_document(row)
        if first := documents.get(document.id):
            raise row.error(f'the document "{document.id}" is already at {first.row.where}; give each its own id')
        documents[document.id] = document
    return documents


def _question_ids(asked: Sequence[QuestionRow]) -> list[str]:
    """The files' own ids where every question has a different one, else numbers in order."""
    own = [question.id for question in asked if question.id]
    return own if len(set(own)) == len(asked) else [f"q{number}" for number in range(1, len(asked) + 1)]


def _link(asked: Sequence[QuestionRow], documents: dict[str, DocumentRow]) -> list[str | None]:
    """Each question's document: by id, then by title, then by a title in its text."""
    titled: dict[str, list[DocumentRow]] = {}
    for document in documents.values():
        titled.setdefault(document.title, []).append(document)
    index = TitleIndex((document.id, document.title) for document in documents.values())

    def find(question: QuestionRow) -> str | None:
        if question.document_id in documents:
            return question.document_id
        if not _names_document(question):
            return index.mentioned_in(question.text)
        matches = titled.get(question.title or "", [])
        if len(matches) > 1:
            places = " and ".join(match.row.where for match in matches[:2])
            raise question.row.error(f'"{question.title}" is the title at {places}; add a "document_id"')
        if not matches:
            kind, name = ("id", question.document_id) if question.document_id else ("title", question.title)
            raise question.row.error(f'no document has the {kind} "{name}"')
        return matches[0].id

    return [find(question) for question in asked]


def _names_document(question: QuestionRow) -> bool:
    return bool(question.document_id or question.title)


def _given_splits(
    asked: Sequence[QuestionRow], links: Sequence[str | None], documents: dict[str, DocumentRow]
) -> dict[str, Split]:
    """The split of each document for which the files state one."""
    stated = {d.id: (d.split, d.row.where) for d in documents.values() if d.split}
    linked = [(q, q.split, link) for q, link in zip(asked, links, strict=True) if link and q.split]
    for question, split, link in sorted(linked, key=lambda item: not _names_document(item[0])):
        first, where = stated.setdefault(link, (split, question.row.where))
        if first != split and _names_document(question):
            raise question.row.error(
                f'this is a {split} question, but {where} puts "{documents[link].title}" in {first}; '
                "splits are by document"
            )
    return {document_id: split for document_id, (split, _) in stated.items()}


def _split_beside_given(question: QuestionRow, document: DocumentRow, split: Split) -> Split:
    """The split of a question that states none, about a document that has one."""
    if document.split or split == "train":
        return split
    if not _names_document(question):
        return "train"
    raise question.row.error(
        f'"{document.title}" also has {split} questions, and splits are by document; '
        f"move this question to the {split} file, or remove it"
    )


def _position(question: QuestionRow, document: DocumentRow | None) -> tuple[int | None, str | None]:
    if question.position is not None:
        if document and question.position > len(document.spans):
            raise question.row.error(
                f'"index" is {question.position - 1}, but "{document.title}" has {len(document.spans)} '
                "sentences, counted from 0"
            )
        return question.position, "given"
    sentences = [document.text[start:end] for start, end in document.spans] if document else []
    position = locate_answer(sentences, question.answers)
    return position, "answer_text" if position else None
