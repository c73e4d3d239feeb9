"""Turns rows of a user's file into documents and questions, before any split is known."""

import re
from dataclasses import dataclass

from raybias.corpus.jsonlines import Row
from raybias.corpus.records import Span, Split, join_sentences
from raybias.corpus.sentences import sentence_spans

_DOCUMENT_ID = ("document_id", "doc_id", "wiki_id")
_SPLIT_NAMES: dict[str, Split] = {
    "train": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "dev": "val",
    "test": "test",
}


@dataclass(frozen=True)
class DocumentRow:
    row: Row
    id: str
    title: str
    text: str
    spans: tuple[Span, ...]
    split: Split | None


@dataclass(frozen=True)
class QuestionRow:
    row: Row
    id: str | None
    document_id: str | None
    title: str | None
    text: str
    answers: tuple[str, ...]
    position: int | None
    split: Split | None


def parse_document(row: Row) -> DocumentRow:
    title = row.text("title", "name")
    if isinstance(row.get("text", "data_list"), list):
        text, spans = join_sentences(_texts(row, "text", "data_list"))
    else:
        text = row.text("text", "data_list")
        spans = sentence_spans(text, title)
    return DocumentRow(row, _id(row, *_DOCUMENT_ID, "id") or title, title, text, spans, _split(row))


def parse_question(row: Row, file_split: Split | None) -> QuestionRow:
    split = _split(row)
    if split and file_split and split != file_split:
        raise row.error(f'"split" is {split}, but the file was passed as --{file_split}-questions')
    return QuestionRow(
        row=row,
        id=_id(row, "question_id", "id"),
        document_id=_id(row, *_DOCUMENT_ID),
        title=row.optional_text("title", "name"),
        text=row.text("question"),
        answers=tuple(_texts(row, "answers", "answer")),
        position=_position(row),
        split=split or file_split,
    )


def _texts(row: Row, *names: str) -> list[str]:
    """One text or a list of them. An empty item is refused, since dropping it would shift every index."""
    value = row.get(*names)
    name = next((name for name in names if name in row.fields), names[-1])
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
    index = _id(row, "index")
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
