"""Reads questions that come with their paragraph: SQuAD 1.1 and 2.0, the hub's flat layout, and MRQA."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from raybias.corpus.reading.json_rows import Cursor
from raybias.corpus.reading.row import MAX_ROW_CHARACTERS
from raybias.corpus.text_files import suffix_of
from raybias.errors import InputError


@dataclass(frozen=True, slots=True)
class Asked:
    where: str
    id: str
    title: str
    context: str  # exactly as in the file, since offsets count its characters
    question: str
    answers: tuple[str, ...]  # none: unanswerable
    quoted: str | None  # the text at `start`, which in MRQA need not be one of the answers
    start: int | None
    estimated: bool  # the file says that `start` is a guess
    paragraph: int  # its number in the file, from 1


@dataclass(frozen=True)
class Entry:
    """A JSON object, and its place in its file."""

    where: str
    fields: Any

    def get(self, kind: type | tuple[type, ...], *names: str, default: Any = ...) -> Any:
        if not isinstance(self.fields, dict):
            raise InputError(f"{self.where}: expected a JSON object, found {_shown(self.fields)}")
        name = next((name for name in names if self.fields.get(name) is not None), None)
        if name is None and default is ...:
            raise InputError(f'{self.where}: "{names[0]}" is missing; this has: {", ".join(self.fields) or "nothing"}')
        if name is not None and not isinstance(self.fields[name], kind):
            raise InputError(f'{self.where}: "{name}" cannot be {_shown(self.fields[name])}')
        return default if name is None else self.fields[name]

    def has(self, name: str) -> bool:
        return isinstance(self.fields, dict) and name in self.fields

    def each(self, name: str, called: str) -> list["Entry"]:
        return [Entry(f"{self.where}, {called} {n}", item) for n, item in enumerate(self.get(list, name), start=1)]


def json_entries(path: Path) -> Iterator[Entry]:
    """Each value of a JSON or JSON Lines file, or each row of a Parquet file, with lists opened and text untouched."""
    if suffix_of(path) == ".parquet":
        from raybias.corpus.reading.typed_rows import parquet_records

        yield from (Entry(f"{path}, row {number}", row) for number, row in enumerate(parquet_records(path), start=1))
        return
    cursor = Cursor(path, json.JSONDecoder(object_pairs_hook=_without_repeats))
    if not cursor.next:
        raise InputError(f"{path}: is empty")
    while cursor.next:
        where, value = cursor.where, cursor.value()
        if isinstance(value, list):
            yield from (Entry(f"{where}, item {number}", item) for number, item in enumerate(value, start=1))
        else:
            yield Entry(where, value)


def read_squad(path: Path) -> list[Asked]:
    found: dict[str, Asked] = {}
    flat: dict[tuple[str, str], int] = {}
    count = 0
    for title, paragraph in (pair for entry in json_entries(path) for pair in _paragraphs(entry, "")):
        context = paragraph.get(str, "context")
        if not context.strip() or len(context) > MAX_ROW_CHARACTERS:
            raise InputError(f'{paragraph.where}: "context" must hold 1 to {MAX_ROW_CHARACTERS:,} characters')
        nested = paragraph.has("qas")
        number = count + 1 if nested else flat.setdefault((title, context), count + 1)
        count = max(count, number)
        for entry in paragraph.each("qas", "question") if nested else [paragraph]:
            asked = _asked(entry, title, context, number)
            if (earlier := found.setdefault(asked.id, asked)) is not asked:
                raise InputError(f'{entry.where}: the id "{asked.id}" is already used at {earlier.where}')
    if not found:
        raise InputError(f"{path}: holds no questions")
    return list(found.values())


def _paragraphs(entry: Entry, title: str) -> Iterator[tuple[str, Entry]]:
    title = str(entry.get((str, int), "title", default=title)).replace("_", " ").strip()
    if entry.has("data") and not entry.has("context"):
        for item in entry.each("data", "item"):
            yield from _paragraphs(item, title)
    elif entry.has("paragraphs"):
        yield from ((title, paragraph) for paragraph in entry.each("paragraphs", "paragraph"))
    elif entry.has("context") or not entry.has("header"):  # MRQA's first line
        yield title, entry


def _asked(entry: Entry, title: str, context: str, paragraph: int) -> Asked:
    name = str(entry.get((str, int), "qid", "id"))
    entry = Entry(f'{entry.where} (id "{name}")', entry.fields)
    question = entry.get(str, "question").strip()
    if not question:
        raise InputError(f'{entry.where}: "question" is empty')
    impossible = entry.get(bool, "is_impossible", default=None)
    listed = [] if impossible else _answers(entry)
    if not listed and impossible is False:
        raise InputError(f'{entry.where}: has no answers, though "is_impossible" is false')
    quoted, start = _detected(entry) or (listed[0] if listed else (None, None))
    estimated = entry.get(bool, "start_estimated", default=False)
    answers = tuple(text for text, _ in listed)
    return Asked(entry.where, name, title, context, question, answers, quoted, start, estimated, paragraph)


def _answers(entry: Entry) -> list[tuple[str, int | None]]:
    answers = entry.get((list, dict), "answers")
    if isinstance(answers, dict):
        columns = Entry(entry.where, answers)
        texts = columns.get(list, "text")
        starts = columns.get(list, "answer_start", default=[None] * len(texts))
        if len(starts) != len(texts):
            raise InputError(f'{entry.where}: has {len(texts)} "text" and {len(starts)} "answer_start"')
        answers = [{"text": text, "answer_start": start} for text, start in zip(texts, starts, strict=True)]
    items = [Entry(entry.where, {"text": answer} if isinstance(answer, str) else answer) for answer in answers]
    found = [(item.get(str, "text"), _start(item)) for item in items]
    if found and not any(text.strip() for text, _ in found):
        raise InputError(f"{entry.where}: its answer is blank; an unanswerable question has an empty list of answers")
    return [(text, start) for text, start in found if text.strip()]


def _start(answer: Entry) -> int | None:
    """pandas writes whole numbers with a point, once their column has a gap."""
    start = answer.get((int, float), "answer_start", default=None)
    if isinstance(start, float) and not start.is_integer():
        raise InputError(f'{answer.where}: "answer_start" cannot be {start}')
    return None if start is None else int(start)


def _detected(entry: Entry) -> tuple[str, int] | None:
    """MRQA's first span, from a list of objects or from the hub's object of lists."""
    detected = entry.get((list, dict), "detected_answers", default=None)
    if not detected:
        return None
    try:
        if isinstance(detected, dict):
            return str(detected["text"][0]), int(detected["char_spans"][0]["start"][0])
        return str(detected[0]["text"]), int(detected[0]["char_spans"][0][0])
    except (LookupError, TypeError, ValueError):
        raise InputError(f'{entry.where}: "detected_answers" needs a "text" and its "char_spans"') from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if fields.setdefault(key, value) != value:
            raise ValueError(f'"{key}" is given twice')
    return fields


def _shown(value: Any) -> str:
    return json.dumps(value, default=str)[:60]
