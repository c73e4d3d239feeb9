"""Turns what a corpus stores back into rows, so that an import can add to it."""

import re
from collections.abc import Callable, Sequence
from itertools import groupby

from raybias.corpus.formats.fields import DocumentRow, QuestionRow
from raybias.corpus.records import Document, Question
from raybias.errors import first_few

Group = list[DocumentRow]  # one row of a table, or one file's passages


def file_names(documents: Sequence[Document]) -> set[str]:
    return {name for name, is_file in map(_origin, documents) if is_file}


def with_earlier_documents(new: list[Group], earlier: Sequence[Document], note: Callable[[str], None]) -> list[Group]:
    """A new file takes the place of an earlier one of its name, and a new row that of one with its id."""
    groups = {}
    for (name, is_file), own in groupby(earlier, _origin):
        file = (name, name.rpartition(".")[0]) if is_file else ()
        groups[name] = [
            DocumentRow(d.source or d.id, d.id, d.title, d.text, d.spans, None, d.source, d.paraphrases, file)
            for d in own
        ]
    names = [(group[0].file or (group[0].id,))[0] for group in new]
    known = {*names, *(group[0].replaces for group in new)}
    changes = {
        "replaces": [name for name in groups if name in known],
        "adds": [name for name in names if name not in groups],
        "keeps": [name for name in groups if name not in known],
    }
    for verb, listed in changes.items():
        if new and listed:
            note(f"this {verb} {first_few(listed)}")
    return [*(group for name, group in groups.items() if name not in known), *new]


def as_rows(questions: Sequence[Question]) -> list[QuestionRow]:
    """Without their places, which a new document may have changed."""
    return [
        QuestionRow(f'"{q.text}"', q.id, None, None, q.text, q.answers, None, None, q.split, q.generator)
        for q in questions
    ]


def _origin(document: Document) -> tuple[str, bool]:
    """The name of its file of prose, or else its id."""
    name = re.sub(r"#\d+$", "", document.id)
    return (name, True) if (document.source or "").startswith(name) else (document.id, False)
