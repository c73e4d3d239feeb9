"""A table of questions and answers that comes with no text to answer them from."""

from collections.abc import Callable
from pathlib import Path

from raybias.corpus.default_models import AUTO
from raybias.corpus.formats.fields import QUESTION_COLUMNS, parse_question
from raybias.corpus.formats.json_rows import JSON_SUFFIXES
from raybias.corpus.formats.row import Columns
from raybias.corpus.formats.tables import read_rows
from raybias.corpus.importer import Importer
from raybias.corpus.records import Corpus, Question
from raybias.errors import InputError
from raybias.io.text_files import checked_encoding, suffix_of

_OF_SQUAD_STYLE_FILES = {"context", "paragraphs", "data", "qas", "header"}


def is_question_sheet(path: Path, encoding: str | None = None) -> bool:
    encoding = checked_encoding(encoding)
    try:
        first = next(read_rows(path, _columns(), lambda _: None, encoding))
    except InputError:  # the reader of the likelier kind then names the fault
        return suffix_of(path) not in ("", *JSON_SUFFIXES, ".parquet")
    return not _OF_SQUAD_STYLE_FILES & first.fields.keys()


def load_question_sheet(path: Path, known: Corpus, note: Callable[[str], None], encoding: str | None) -> Corpus:
    """As test questions, located in the `known` documents if there are any."""
    if known.documents:
        return Importer(encoder=AUTO, note=note, encoding=encoding).run((), [(path, "test")], known)
    note("the model keeps no documents, so its scores on a sheet have no positions; `raybias corpus import` gives them")
    rows = (parse_question(row, "test") for row in read_rows(path, _columns(), note, checked_encoding(encoding)))
    return Corpus(
        (), tuple(Question(f"q{n}", None, q.text, q.answers, None, None, "test") for n, q in enumerate(rows, 1))
    )


def _columns() -> Columns:
    return Columns(QUESTION_COLUMNS)
