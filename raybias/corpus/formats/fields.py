"""Turns rows of a user's file into documents and questions, before any split is known."""

import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field

from raybias.corpus.formats.printed_lists import unprinted
from raybias.corpus.formats.row import OptionalText, Placed, Row, Text, field_name, optional_text, text
from raybias.corpus.records import Span, Split, join_sentences
from raybias.errors import InputError

# Each field's usual names. The first wins.
_TITLE = ("title", "name", "document_title", "page_title", "subject")
_MAY_BE_A_TITLE = ("name", "subject")  # in a sheet of questions, these as often name a topic or who asked
_TEXT = ("text", "data_list", "content", "body", "passage", "context", "summary")
_DOCUMENT_ID = ("document_id", "doc_id", "wiki_id", "document", "doc", "file", "filename", "file_name")
_QUESTION = ("question", "query", "prompt", "questions", "q", "instruction")
_ANSWER = ("answers", "answer", "response", "completion", "a", "output")
_INDEX = ("sentence_index", "index")
_LISTS = {*_TEXT, *_ANSWER, "paraphrases"}
# Where one of these is empty, its next name is tried. Any other empty cell must not let another column stand in.
_SKIPPED_IF_EMPTY = {*_DOCUMENT_ID, *_INDEX, "question_id", "paraphrases"}
DOCUMENT_COLUMNS = (_TEXT, _TITLE)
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
    replaces: str | None = None  # the name that its file had in an earlier corpus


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
    subject: str | None = None  # its document's title, if every subject in its table is one
    bare_index: bool = False  # its position stood under "index" alone, as row numbers do too
    document: DocumentRow | None = None  # once it is linked
    searched: bool = False  # whether a search of the whole corpus found that document

    @property
    def names_document(self) -> bool:
        return bool(self.document_id or self.title)


def by_table(questions: Iterable[QuestionRow]) -> dict[str, list[QuestionRow]]:
    """The rows of each file or sheet."""
    tables: dict[str, list[QuestionRow]] = {}
    for question in questions:
        tables.setdefault(re.sub(r"(:|, row |, item )\d+( of .*)?$", "", question.where), []).append(question)
    return tables


def column_names(typed: Iterable[str]) -> dict[str, str]:
    """From each `--column FIELD=NAME`."""
    pairs = [[field_name(part) for part in argument.split("=", 1)] for argument in typed]
    if wrong := next((pair for pair in pairs if len(pair) < 2 or pair[0] not in _FIELDS or not pair[1]), None):
        raise InputError(f"--column {'='.join(wrong)}: expected FIELD=NAME, with one of {', '.join(_FIELDS)}")
    return {pair[0]: pair[1] for pair in pairs}


def _id(value: Any) -> str | None:
    # pandas writes a column of whole numbers as 7.0 once it has an empty cell.
    own = optional_text(value)
    return own and re.sub(r"^(\d+)\.0$", r"\1", own)


def _position(value: Any) -> int | None:
    if (index := _id(value)) and not re.fullmatch("[0-9]{1,6}", index):
        raise ValueError(
            f"must be a sentence number from 0, or null, not {index[:60]}; correct it, or rename the column"
        )
    return int(index) + 1 if index else None


def _split(value: Any) -> Split | None:
    if (name := optional_text(value)) and name.lower() not in _SPLIT_NAMES:
        raise ValueError(f"must be train, val or test, not {name[:60]}")
    return _SPLIT_NAMES[name.lower()] if name else None


def _texts(value: Any) -> Any:
    """One text or a list of them. Either may stand under "text", as in SQuAD's answers."""

    def opened(item: Any) -> Any:
        return item["text"] if isinstance(item, dict) and "text" in item else item

    value = opened(value)
    return (
        [opened(item) for item in value] if isinstance(value, list) and value else text(None if value == [] else value)
    )


def _named(*names: str, default: Any = ...) -> Any:
    return Field(default, validation_alias=AliasChoices(*names))


_Id = Annotated[str | None, BeforeValidator(_id)]
_Split = Annotated[Split | None, BeforeValidator(_split)]
# An empty item is refused, since dropping it would shift every index.
_Texts = Annotated[list[Text] | str, BeforeValidator(_texts)]
# A field that our export writes. Another file may use its name for anything.
_Label = Annotated[str | None, BeforeValidator(lambda value: value if isinstance(value, str) else None)]


class _Document(BaseModel):
    id: _Id = _named(*_DOCUMENT_ID[:3], "id", default=None)
    title: Text = _named(*_TITLE)
    text: _Texts = _named(*_TEXT)
    split: _Split = None
    source: _Label = None
    paraphrases: _Texts = Field(default_factory=list)


class _Question(BaseModel):
    id: _Id = _named("question_id", "id", default=None)
    document_id: _Id = _named(*_DOCUMENT_ID, default=None)
    title: OptionalText = _named(*(name for name in _TITLE if name not in _MAY_BE_A_TITLE), default=None)
    subject: _Label = _named(*_MAY_BE_A_TITLE, default=None)
    text: Text = _named(*_QUESTION)
    answers: _Texts = _named("answer", *_ANSWER)
    position: Annotated[int | None, BeforeValidator(_position)] = _named(*_INDEX, default=None)
    located_by: _Label = None
    split: _Split = None
    generator: _Label = None


def parse_document(row: Row) -> DocumentRow:
    given = _prepared(row).parse(_Document)
    body, spans = (given.text, None) if isinstance(given.text, str) else join_sentences(given.text)
    own = given.id or given.title
    return DocumentRow(row.where, own, given.title, body, spans, given.split, given.source, _all(given.paraphrases))


def parse_question(row: Row, file_split: Split | None) -> QuestionRow:
    given = _prepared(row).parse(_Question)
    if given.split and file_split and given.split != file_split:
        raise row.error(f'"split" is {given.split}, but the file is given as {file_split} questions; remove the row')
    return QuestionRow(
        where=row.where,
        id=given.id,
        document_id=given.document_id and sys.intern(given.document_id),
        title=given.title,
        text=given.text,
        answers=_all(given.answers),
        position=given.position,
        located_by=(given.located_by if given.located_by in _LOCATED_BY else "given") if given.position else None,
        split=given.split or file_split,
        generator=given.generator,
        subject=optional_text(given.subject),
        bare_index=not {"sentence_index", "located_by"} & row.fields.keys(),
    )


def _prepared(row: Row) -> Row:
    fields = {name: unprinted(cell) if row.printed and name in _LISTS else cell for name, cell in row.fields.items()}
    if fields.get("answers") is not None:  # our export writes the first alone under "answer"
        fields.pop("answer", None)
    empty = {name for name in _SKIPPED_IF_EMPTY & fields.keys() if fields[name] in (None, "", [])}
    return Row(row.where, {name: cell for name, cell in fields.items() if name not in empty})


def _all(texts: list[str] | str) -> tuple[str, ...]:
    return (texts,) if isinstance(texts, str) else tuple(texts)
