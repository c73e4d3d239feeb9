"""Reads documents from whatever the user names: a folder, a zip file, a file of prose, a table or a hub dataset."""

import os
import re
import tempfile
import zipfile
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from raybias.corpus.formats.fields import DocumentRow, parse_document
from raybias.corpus.formats.passages import cut
from raybias.corpus.formats.row import Columns, plain
from raybias.corpus.formats.tables import OLD_FORMATS, TABLE_SUFFIXES, Source, is_on_hub, read_rows
from raybias.corpus.text.sentences import Splitter
from raybias.corpus.text.words import spaced
from raybias.documents.blocks import Block, ProseFile, Reason
from raybias.documents.formats import PROSE_SUFFIXES, read_blocks
from raybias.errors import InputError
from raybias.io.destinations import is_output
from raybias.io.text_files import open_archive, read_text, reading, suffix_of

_LITTER = ("Thumbs.db", "desktop.ini", "__MACOSX")
_NOTION_ID = re.compile(r" [0-9a-f]{32}(?:_all)?(?=[/.]|$)|^Export-[0-9a-f-]{36}[^/]*/")
_CONFLUENCE_ATTACHMENT = re.compile(r"(^|/)attachments/\d+/")
_KNOWN = (*PROSE_SUFFIXES, *TABLE_SUFFIXES)


@dataclass(frozen=True)
class DocumentReader:
    columns: Columns
    passage_words: int
    splitter: Splitter
    note: Callable[[str], None]
    encoding: str | None = None
    left_out: Counter[Reason] = field(default_factory=Counter)  # the words that were, of all files so far

    def read(self, source: Source, others: Collection[Path]) -> Iterator[list[DocumentRow]]:
        """Yields each row alone, and each file's passages together. `others` are files that hold questions."""
        path = Path(source)
        if not is_on_hub(source) and path.is_dir():
            return self._read_folder(path, others)
        return self._read_zip(path) if suffix_of(path) == ".zip" else self._read_one(source, path.name)

    def _read_folder(self, path: Path, others: Collection[Path]) -> Iterator[list[DocumentRow]]:
        found = _files_in(path, self.note)
        files = {file.relative_to(path).as_posix(): file for file in found if file.resolve() not in others}
        from_notion = any(map(_NOTION_ID.search, files))

        def is_read(name: str) -> bool:
            if _is_database(files[name]):  # Notion writes a second file, with the rows that its view filters out
                return name.removesuffix(".csv") + "_all.csv" not in files
            is_attached = from_notion or _CONFLUENCE_ATTACHMENT.search(name)
            return suffix_of(files[name]) in (PROSE_SUFFIXES if is_attached else _KNOWN)

        if not any(map(is_read, files)):
            raise InputError(f"{path}: holds no {', '.join(PROSE_SUFFIXES)} file and no table")
        if unread := [name for name in files if not is_read(name)]:
            names = ", ".join(unread[:10]) + ", ..." * (len(unread) > 10)
            self.note(f"{path}: {len(unread):,} file(s) of other kinds are not read: {names}")
        for name in filter(is_read, files):
            yield from self._read_one(files[name], name)

    def _read_zip(self, path: Path) -> Iterator[list[DocumentRow]]:
        """As the folder that it holds. Notion packs a large export as zip files within a zip file."""
        with tempfile.TemporaryDirectory() as folder:

            def named(text: str) -> str:
                return text.replace(folder, str(path))

            try:
                _unpack(path, folder, self.encoding)
                inside = _files_in(Path(folder))
                for part in inside if all(suffix_of(file) == ".zip" for file in inside) else ():
                    _unpack(part, folder, self.encoding)
                    part.unlink()
                for rows in replace(self, note=lambda note: self.note(named(note)))._read_folder(Path(folder), ()):
                    yield [replace(row, where=named(row.where)) for row in rows]
            except InputError as error:
                raise InputError(named(str(error))) from None

    def _read_one(self, source: Source, name: str) -> Iterator[list[DocumentRow]]:
        path, name = Path(source), plain(os.fsencode(name).decode(errors="replace")).removesuffix(".gz")
        if is_on_hub(source) or self._is_table(path):
            yield from ([parse_document(row)] for row in read_rows(source, self.columns, self.note, self.encoding))
            return
        blocks = read_blocks(ProseFile(path, self.encoding, self.note, self.left_out))
        if not blocks:
            self.note(f"{path}: holds no text")
            return
        stem = _without_page_ids(name.rpartition(".")[0], blocks[0])
        passages = cut(blocks, stem, self.passage_words, self.splitter)
        ids = [f"{name}#{number}" for number in range(1, len(passages) + 1)] if passages[1:] else [name]
        yield [
            DocumentRow(f"{path}{p.place}", own, p.title, p.text, p.spans, None, name + p.place, file=(name, stem))
            for own, p in zip(ids, passages, strict=True)
        ]

    def _is_table(self, path: Path) -> bool:
        suffix = suffix_of(path)
        if suffix and suffix not in (*_KNOWN, *OLD_FORMATS) and path.exists():
            raise InputError(f"{path}: {suffix} files cannot be read; these can: {', '.join(_KNOWN)}, .zip")
        if suffix == ".txt":  # as Excel calls its tab-separated export
            top = [line.split("\t") for line in read_text(path, self.encoding)[:10_000].strip().split("\n")[:5]]
            headers = (cells for cells in top[:-1] if cells[1:] and all(len(cell.split()) < 4 for cell in cells))
            return any(map(self.columns.found_in, headers))
        return suffix not in PROSE_SUFFIXES and not _is_database(path)


def _is_database(path: Path) -> bool:
    return path.suffix == ".csv" and bool(_NOTION_ID.search(path.name))


def _without_page_ids(stem: str, first: Block) -> str:
    """Notion and Confluence add a page's id to its name. Other numbers in a name may mean something."""
    page = re.fullmatch(r"((?:.*/)?([^/]+))_\d{4,}", stem)
    named_so = page and first.level and " : " in first.text and spaced(first.text).endswith(spaced(page[2]))
    return page[1] if page and named_so else _NOTION_ID.sub("", stem)


def _unpack(path: Path, folder: str, encoding: str | None) -> None:
    with reading(path, "a zip file"):
        zipfile.ZipFile(open_archive(path), metadata_encoding=encoding or "utf-8").extractall(folder)


def _files_in(folder: Path, note: Callable[[str], None] | None = None) -> list[Path]:
    """Without hidden files and Word's lock files. A link is followed, but no folder is entered twice.

    With `note`, which is told of each, raybias's own output folders are left out too.
    """

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: cannot be read: {error.strerror}")

    found, entered = [], {folder.resolve()}
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        if note and parent != str(folder) and is_output(Path(parent)):
            note(f"{parent}: raybias wrote this folder, so it is not read")
            folders.clear()
            continue
        folders[:] = [n for n in sorted(folders) if _is_wanted(n) and Path(parent, n).resolve() not in entered]
        entered |= {Path(parent, name).resolve() for name in folders}
        found += [Path(parent, name) for name in files if _is_wanted(name)]
    return sorted(found)


def _is_wanted(name: str) -> bool:
    return not name.startswith((".", "~$")) and name not in _LITTER
