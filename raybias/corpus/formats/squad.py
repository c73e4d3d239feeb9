"""Reads questions that come with their paragraph: SQuAD 1.1 and 2.0, the hub's flat layout, and MRQA."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple
from urllib.parse import unquote

from pydantic import AliasChoices, BeforeValidator, Field, field_validator

from raybias.corpus.formats.json_rows import JsonObject, Name, json_entries
from raybias.corpus.formats.mrqa import Unmarked
from raybias.corpus.formats.row import Row, Text
from raybias.errors import InputError
from raybias.io.text_files import MAX_LINE_CHARACTERS

# pandas writes whole numbers with a point, once their column has a gap.
_Offset = Annotated[int, BeforeValidator(lambda n: int(n) if isinstance(n, float) and n.is_integer() else n)]


class Quote(NamedTuple):
    """Where a file says that an answer stands. In MRQA its text need not be one of the answers."""

    text: str
    start: int | None
    end: int | None = None


@dataclass(frozen=True, slots=True)
class Asked:
    where: str
    id: str
    article: str  # what it is held out by: its title before decoding, or else its paragraph
    title: str
    context: str  # as in the file, less MRQA's markers, since offsets count its characters
    question: str
    answers: tuple[str, ...]  # none: unanswerable
    quotes: tuple[Quote, ...]  # of SQuAD's first answer, or of every span that MRQA detected
    estimated: bool  # the file says that the quote's start is a guess
    paragraph: int  # its number in the file, from 1


class _Answer(JsonObject):
    text: str
    answer_start: _Offset | None = None


class _Detected(JsonObject):
    text: str
    char_spans: list[Annotated[list[_Offset], Field(min_length=2, max_length=2)]]  # the last character is included

    @field_validator("char_spans", mode="before")
    @classmethod
    def _pairs(cls, spans: Any) -> Any:
        return [[row.get("start"), row.get("end")] for row in _by_row(spans)] if isinstance(spans, dict) else spans


class _Identified(JsonObject):
    id: Name = Field(validation_alias=AliasChoices("id", "qid"))
    qid: Name | None = None


class _Question(JsonObject):
    question: Text
    answers: list[_Answer] | None = None
    detected_answers: list[_Detected] = Field(default_factory=list)
    is_impossible: bool | None = None
    start_estimated: bool = False

    @field_validator("answers", "detected_answers", mode="before")
    @classmethod
    def _objects(cls, given: Any) -> Any:
        given = _by_row(given) if isinstance(given, dict) else given
        return [{"text": one} if isinstance(one, str) else one for one in given] if isinstance(given, list) else given


class _Titled(JsonObject):
    title: Name | None = None


class _Paragraph(JsonObject):
    context: str


def _by_row(columns: dict[str, Any]) -> list[dict[str, Any]]:
    """The hub stores a list of objects as an object of lists."""
    lists = {name: column for name, column in columns.items() if isinstance(column, list)}
    if len(set(map(len, lists.values()))) != 1 or any(columns[name] is not None for name in columns.keys() - lists):
        raise ValueError(f"must hold lists of one length under {', '.join(columns) or 'text'}")
    return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]


def read_squad(path: Path) -> list[Asked]:
    found: dict[str, Asked] = {}
    flat: dict[tuple[str, str], int] = {}
    count = 0
    for title, paragraph in (pair for entry in json_entries(path) for pair in _paragraphs(entry, "")):
        context, nested = paragraph.parse(_Paragraph).context, "qas" in paragraph.fields
        entries = paragraph.each("qas", "question") if nested else [paragraph]
        unmarked = Unmarked(context) if any({"qid", "detected_answers"} & set(e.fields) for e in entries) else None
        if not (unmarked.text if unmarked else context).strip() or len(context) > MAX_LINE_CHARACTERS:
            raise paragraph.error(f'"context" must hold 1 to {MAX_LINE_CHARACTERS:,} characters')
        number = count + 1 if nested else flat.setdefault((title, context), count + 1)
        count = max(count, number)
        for entry in entries:
            asked = _asked(entry, title, context, unmarked, number)
            if (earlier := found.setdefault(asked.id, asked)) is not asked:
                raise entry.error(f'the id "{asked.id}" is already used at {earlier.where}')
    if not found:
        raise InputError(f"{path}: holds no questions")
    return list(found.values())


def _paragraphs(entry: Row, title: str) -> Iterator[tuple[str, Row]]:
    title = (entry.parse(_Titled).title or title).replace("_", " ").strip()
    if "data" in entry.fields and "context" not in entry.fields:
        for item in entry.each("data", "item"):
            yield from _paragraphs(item, title)
    elif "paragraphs" in entry.fields:
        yield from ((title, paragraph) for paragraph in entry.each("paragraphs", "paragraph"))
    elif "context" in entry.fields or "header" not in entry.fields:  # MRQA's first line
        yield title, entry


def _asked(entry: Row, title: str, context: str, unmarked: Unmarked | None, paragraph: int) -> Asked:
    ids = entry.parse(_Identified)
    name = ids.qid or ids.id
    entry = Row(f'{entry.where} (id "{name}")', entry.fields)
    given = entry.parse(_Question)
    answers = [] if given.is_impossible else [answer for answer in given.answers or () if answer.text.strip()]
    if not answers and not given.is_impossible:
        if given.answers is None:
            raise entry.missing("answers")
        if given.answers:
            raise entry.error("its answer is blank; an unanswerable question has an empty list of answers")
        if given.is_impossible is False:
            raise entry.error('has no answers, though "is_impossible" is false')
    moved = unmarked.moved if unmarked else int
    quotes = [Quote(d.text, moved(a), moved(b + 1)) for d in given.detected_answers for a, b in d.char_spans]
    quotes = quotes or [Quote(a.text, a.answer_start and moved(a.answer_start)) for a in answers[:1]]
    return Asked(
        where=entry.where,
        id=name,
        article=title or context,
        title=_decoded(title),
        context=unmarked.text if unmarked else context,
        question=given.question,
        answers=tuple(answer.text for answer in answers),
        quotes=tuple(quotes),
        estimated=given.start_estimated,
        paragraph=paragraph,
    )


def _decoded(title: str) -> str:
    """SQuAD's titles are the ends of Wikipedia's addresses. Another file's may hold a plain percent sign."""
    decoded = unquote(title)
    return decoded if "\ufffd" not in decoded and decoded.isprintable() else title
