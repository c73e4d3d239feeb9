"""Reads documents from whatever the user names: a folder, a file of prose, a table or a hub dataset."""

import os
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from raybias.corpus.reading.fields import DocumentRow, parse_document
from raybias.corpus.reading.passages import PROSE_SUFFIXES, cut, read_blocks
from raybias.corpus.reading.row import Columns, plain
from raybias.corpus.reading.tables import TABLE_SUFFIXES, Source, is_on_hub, read_rows
from raybias.corpus.sentences import Splitter
from raybias.corpus.text_files import suffix_of
from raybias.errors import InputError

_LITTER = ("Thumbs.db", "desktop.ini", "__MACOSX")


class DocumentReader:
    def __init__(self, columns: Columns, passage_words: int, splitter: Splitter, note: Callable[[str], None]) -> None:
        self._columns, self._passage_words, self._splitter, self._note = columns, passage_words, splitter, note

    def read(self, source: Source, others: Collection[Path]) -> Iterator[list[DocumentRow]]:
        """Yields each row alone, and each file's passages together. `others` are files that hold questions."""
        path = Path(source)
        if is_on_hub(source) or not path.is_dir():
            yield from self._read_one(source, path.name)
            return
        files = [file for file in _files_in(path) if file.resolve() not in others]
        known = [file for file in files if suffix_of(file) in (*PROSE_SUFFIXES, *TABLE_SUFFIXES)]
        if not known:
            raise InputError(f"{path}: holds no {', '.join(PROSE_SUFFIXES)} file and no table")
        if unread := [file.relative_to(path).as_posix() for file in sorted(set(files) - set(known))]:
            names = ", ".join(unread[:10]) + ", ..." * (len(unread) > 10)
            self._note(f"{path}: {len(unread):,} file(s) of other kinds are not read: {names}")
        for file in known:
            yield from self._read_one(file, file.relative_to(path).as_posix())

    def _read_one(self, source: Source, name: str) -> Iterator[list[DocumentRow]]:
        path, name = Path(source), plain(os.fsencode(name).decode(errors="replace"))
        if is_on_hub(source) or suffix_of(path) not in PROSE_SUFFIXES:
            yield from ([parse_document(row)] for row in read_rows(source, self._columns, self._note))
            return
        name = name.removesuffix(".gz")
        stem = name.rpartition(".")[0]
        passages = cut(read_blocks(path, self._note), stem, self._passage_words, self._splitter)
        if not passages:
            self._note(f"{path}: holds no text")
            return
        ids = [f"{name}#{number}" for number in range(1, len(passages) + 1)] if passages[1:] else [name]
        yield [
            DocumentRow(f"{path}{p.place}", own, p.title, p.text, None, None, name + p.place, file=(name, stem))
            for own, p in zip(ids, passages, strict=True)
        ]


def _files_in(folder: Path) -> list[Path]:
    """Without hidden files and Word's lock files. A link is followed, but no folder is entered twice."""

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: cannot be read: {error.strerror}")

    found, entered = [], {folder.resolve()}
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        folders[:] = [n for n in sorted(folders) if _is_wanted(n) and Path(parent, n).resolve() not in entered]
        entered |= {Path(parent, name).resolve() for name in folders}
        found += [Path(parent, name) for name in files if _is_wanted(name)]
    return sorted(found)


def _is_wanted(name: str) -> bool:
    return not name.startswith((".", "~$")) and name not in _LITTER
