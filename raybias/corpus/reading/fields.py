"""Turns rows of a user's file into documents and questions, before any split is known."""

import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass

from raybias.corpus.reading.row import Placed, Row, field_name
from raybias.corpus.records import Span, Split, join_sentences
from raybias.errors import InputError

# Each field's usual names. The first is ours, and wins.
_TITLE = ("title", "name", "document_title", "page_title", "subject")
_TEXT = ("text", "data_list", "content", "body", "passage", "context", "summary")
_DOCUMENT_ID = ("document_id", "doc_id", "wiki_id", "document", "doc", "file", "filename", "file_name")
_QUESTION = ("question", "query", "prompt", "questions", "q")
_ANSWER = ("answers", "answer", "response", "completion", "a")
DOCUMENT_COLUMNS = (_TEXT,)
QUESTION_COLUMNS = (_QUESTION, ("answer", *_ANSWER))
_FIELDS = ("id", "title", "text", "document_id", "question", "answer", "index", "split")
_LOCATED_BY = ("given", "answer_text", "similarity", "generator")
_SPLIT_NAMES: dict[str, Split] = {
    "train": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "dev": "val",
    "test": "test",
}


@dataclass(slots=True)
class DocumentRow(Placed):
    id: str
    title: str
    text: str
    spans: tuple[Span, ...] | None  # None until its sentences are cut
    split: Split | None
    source: str | None = None
    paraphrases: tuple[str, ...] = ()
    file: tuple[str, ...] = ()  # of a passage: its file's name, with and without the suffix


@dataclass(slots=True)
class QuestionRow(Placed):
    id: str | None
    document_id: str | None
    title: str | None
    text: str
    answers: tuple[str, ...]
    position: int | None
    located_by: str | None
    split: Split | None
    generator: str | None
    document: DocumentRow | None = None  # once it is linked

    @property
    def names_document(self) -> bool:
        return bool(self.document_id or self.title)


def column_names(typed: Iterable[str]) -> dict[str, str]:
    """From each `--column FIELD=NAME`."""
    pairs = [[field_name(part) for part in argument.split("=", 1)] for argument in typed]
    if wrong := next((pair for pair in pairs if len(pair) < 2 or pair[0] not in _FIELDS or not pair[1]), None):
        raise InputError(f"--column {'='.join(wrong)}: expected FIELD=NAME, with one of {', '.join(_FIELDS)}")
    return {pair[0]: pair[1] for pair in pairs}


def parse_document(row: Row) -> DocumentRow:
    own = _id(row, *_DOCUMENT_ID[:3], "id")
    if "question" in row.fields and row.get(*_TEXT) is None:
        raise row.error("holds a question and no text; import this file with --questions")
    title, body, spans = row.text(*_column(row, _TITLE)), _column(row, _TEXT), None
    if isinstance(row.get(*body), list):
        text, spans = join_sentences(_texts(row, *body))
    else:
        text = row.text(*body)
    paraphrases = tuple(_texts(row, "paraphrases")) if row.get("paraphrases") else ()
    return DocumentRow(row.where, own or title, title, text, spans, _split(row), _label(row, "source"), paraphrases)


def parse_question(row: Row, file_split: Split | None) -> QuestionRow:
    split, position, located_by = _split(row), _position(row), _label(row, "located_by")
    if split and file_split and split != file_split:
        raise row.error(f'"split" is {split}, but the file was passed as --{file_split}-questions')
    document_id = _id(row, *_DOCUMENT_ID)
    return QuestionRow(
        where=row.where,
        id=_id(row, "question_id", "id"),
        document_id=document_id and sys.intern(document_id),
        title=row.optional_text(*_column(row, _TITLE)),
        text=row.text(*_column(row, _QUESTION)),
        answers=tuple(_texts(row, *(_ANSWER[:2] if "answer" in row.fields else _column(row, _ANSWER)))),
        position=position,
        located_by=(located_by if located_by in _LOCATED_BY else "given") if position else None,
        split=split or file_split,
        generator=_label(row, "generator"),
    )


def _column(row: Row, names: tuple[str, ...]) -> tuple[str]:
    """The first name that the row has. An empty cell there must not let another column stand in."""
    return (next((name for name in names if name in row.fields), names[0]),)


def _label(row: Row, name: str) -> str | None:
    """A field that our export writes. Another file may use its name for anything."""
    value = row.get(name)
    return value if isinstance(value, str) else None


def _texts(row: Row, *names: str) -> list[str]:
    """One text or a list of them. An empty item is refused, since dropping it would shift every index."""
    value = row.get(*names)
    if isinstance(value, dict) and "text" in value:  # as the hub stores SQuAD's answers
        value = value["text"]
    name = next((name for name in names if name in row.fields), names[0].removesuffix("s"))
    if not isinstance(value, list):
        return [row.text(name, *names)]
    if not value:
        raise row.missing(name)
    for number, item in enumerate(value, start=1):
        if not isinstance(item, str) or not item.strip():
            raise row.error(f'item {number} of "{name}" is empty or not text')
    return [item.strip() for item in value]


def _id(row: Row, *names: str) -> str | None:
    # pandas writes a column of whole numbers as 7.0 once it has an empty cell.
    value = row.optional_text(*names)
    return value and re.sub(r"^(\d+)\.0$", r"\1", value)


def _position(row: Row) -> int | None:
    index = _id(row, "index", "sentence_index")
    if index is None:
        return None
    if not re.fullmatch("[0-9]{1,6}", index):
        raise row.error(f'"index" must be a sentence number from 0, or null, not {index[:60]}')
    return int(index) + 1


def _split(row: Row) -> Split | None:
    name = row.optional_text("split")
    if name is not None and name.lower() not in _SPLIT_NAMES:
        raise row.error(f'"split" must be train, val or test, not {name[:60]}')
    return _SPLIT_NAMES[name.lower()] if name else None
