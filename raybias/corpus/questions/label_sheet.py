"""The spreadsheet in which the user labels a sample of questions as valid or not."""

import random
from collections.abc import Callable
from pathlib import Path

from pydantic import BaseModel

from raybias.corpus.formats.row import Columns, OptionalText, Text
from raybias.corpus.formats.tables import read_rows
from raybias.corpus.records import Corpus, Question
from raybias.documents.lines import words
from raybias.errors import InputError
from raybias.io.destinations import FileClaim, claim_file

_WIDTHS = {"id": 14, "title": 28, "sentence": 60, "question": 50, "answer": 24, "valid": 8}
_YES, _NO = ("yes", "y", "1", "1.0", "true", "valid"), ("no", "n", "0", "0.0", "false", "invalid")
_LONGEST_CELL = 32_000


class _Labelled(BaseModel):
    id: Text
    question: OptionalText = None
    valid: OptionalText = None


def with_sentences(corpus: Corpus) -> list[tuple[Question, str, str]]:
    """Each located question, with its document's title and its sentence."""
    documents = {d.id: (d.title, d.sentences) for d in corpus.documents}
    return [
        (q, documents[q.document_id][0], documents[q.document_id][1][q.position - 1])
        for q in corpus.questions
        if q.document_id and q.position
    ]


def write_sheet(corpus: Corpus, out: FileClaim | Path, size: int, seed: int) -> int:
    """As xlsx, because a CSV file cannot tell a spreadsheet that `=1+1` and `007` are text."""
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.styles import Alignment

    located = with_sentences(corpus)
    if not located:
        raise InputError("the corpus has no located question to label; write some with `raybias corpus generate`")
    chosen = random.Random(seed).sample(located, min(size, len(located)))
    book = openpyxl.Workbook()
    sheet = book.worksheets[0]
    rows = [tuple(_WIDTHS), *((q.id, title, sentence, q.text, q.answers[0]) for q, title, sentence in chosen)]
    for number, row in enumerate(rows, start=1):
        for column, text in enumerate(row, start=1):
            cell = sheet.cell(number, column, ILLEGAL_CHARACTERS_RE.sub(" ", text)[:_LONGEST_CELL])
            cell.data_type, cell.number_format, cell.quotePrefix = "s", "@", True
            cell.alignment = Alignment(wrap_text=True, vertical="top")
    for letter, width in zip("ABCDEF", _WIDTHS.values(), strict=True):
        sheet.column_dimensions[letter].width = width
    sheet.freeze_panes = "A2"
    with (out if isinstance(out, FileClaim) else claim_file(out)).writing() as scratch:
        book.save(scratch)
    return len(chosen)


def read_labels(corpus: Corpus, path: Path, note: Callable[[str], None]) -> dict[str, bool]:
    """By question id, from the sheet saved in any table format."""
    questions = {question.id: question for question, _, _ in with_sentences(corpus)}
    labels: dict[str, bool] = {}
    blank = 0
    for row in read_rows(path, Columns((("valid",), ("id",))), note):
        if isinstance(row.fields.get("valid"), bool):
            row.fields["valid"] = str(row.fields["valid"])
        given = row.parse(_Labelled)
        own, said, asked = given.id, (given.valid or "").lower(), given.question
        if own not in questions or (asked and words(asked) != words(questions[own].text[:_LONGEST_CELL])):
            raise row.error(f'this corpus has no such question as "{own}"; is the sheet from another?')
        if not said:
            blank += 1
        elif said not in (*_YES, *_NO):
            raise row.error(f'"valid" must be yes or no, not {said[:60]}')
        elif labels.setdefault(own, said in _YES) != (said in _YES):
            raise row.error(f'"{own}" is labelled both yes and no')
    if blank:
        note(f"{path}: {blank:,} row(s) have no label yet")
    return labels
