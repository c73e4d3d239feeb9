"""Reads documents from whatever the user names: a folder, a zip file, a file of prose, a table or a hub dataset."""

import os
import re
import tempfile
import zipfile
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from raybias.corpus.formats.fields import DocumentRow, parse_document
from raybias.corpus.formats.passages import cut
from raybias.corpus.formats.row import Columns, NoColumns
from raybias.corpus.formats.tables import OLD_FORMATS, TABLE_SUFFIXES, Source, is_on_hub, read_rows
from raybias.corpus.text.sentences import Splitter
from raybias.corpus.text.words import spaced
from raybias.documents.blocks import Block, ProseFile, Reason
from raybias.documents.coverage import most_dropped
from raybias.documents.formats import MAX_PROSE_BYTES, PROSE_SUFFIXES, read_blocks
from raybias.errors import InputError, first_few
from raybias.io.destinations import is_output
from raybias.io.text_files import check_size, open_archive, plain, read_start, reading, suffix_of

_LITTER = ("Thumbs.db", "desktop.ini", "__MACOSX")
_NOTION_ID = re.compile(r" [0-9a-f]{32}(?:_all)?(?=[/.]|$)|^Export-[0-9a-f-]{36}[^/]*/")
_CONFLUENCE_ATTACHMENT = re.compile(r"(^|/)attachments/\d+/")
_KNOWN = (*PROSE_SUFFIXES, *TABLE_SUFFIXES)


@dataclass
class _File:
    source: Source
    names: tuple[str, ...]  # its name within what the user named, and then with one more folder before it each time
    is_named: bool  # by the user, and not just found in a folder
    replaces: str | None = None

    @classmethod
    def of(cls, source: Source, name: str, is_named: bool = False) -> "_File":
        whole = os.fsencode(os.path.normpath(Path(source).absolute())).decode(errors="replace")
        parts = plain(whole).removesuffix(".gz").split(os.sep)  # noqa: PTH206
        return cls(source, tuple("/".join(parts[-n:]) for n in range(name.count("/") + 1, len(parts))), is_named)


@dataclass(frozen=True)
class DocumentReader:
    columns: Columns
    passage_words: int
    splitter: Splitter
    note: Callable[[str], None]
    encoding: str
    allow_omissions: bool
    left_out: Counter[Reason] = field(default_factory=Counter)  # the words that were, of all files so far

    def read(
        self, sources: Sequence[Source], others: Collection[Path], earlier: Collection[str]
    ) -> Iterator[list[DocumentRow]]:
        """Yields each row alone, and each file's passages together.

        `others` are files that hold questions, and `earlier` are the names of the files that these may replace.
        """
        with tempfile.TemporaryDirectory() as scratch:

            def shown(text: str) -> str:
                return text.replace(scratch, "")

            reader = replace(self, note=lambda note: self.note(shown(note)))
            try:
                found = (file for source in sources for file in reader._files(source, others, scratch))
                files = _named(list({Path(file.source).resolve(): file for file in found}.values()), earlier)
                are_tables = [reader._is_table(file.source) for file in files]
                for file, is_table in zip(files, are_tables, strict=True):
                    for rows in reader._rows(file) if is_table else reader._passages(file):
                        for row in rows:
                            row.where = shown(row.where)
                        yield rows
            except InputError as error:
                raise InputError(shown(str(error))) from None

    def _files(self, source: Source, others: Collection[Path], scratch: str) -> list[_File]:
        path = Path(source)
        if is_on_hub(source) or not (path.is_dir() or suffix_of(path) == ".zip"):
            return [_File.of(source, path.name, is_named=True)]
        if not path.is_dir():
            path = _unpacked(path, Path(f"{scratch}{path.resolve()}"), self.encoding)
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
            self.note(f"{path}: {len(unread):,} file(s) of other kinds are not read: {first_few(unread)}")
        return [_File.of(files[name], name) for name in filter(is_read, files)]

    def _rows(self, file: _File) -> Iterator[list[DocumentRow]]:
        try:
            yield from ([parse_document(row)] for row in read_rows(file.source, self.columns, self.note, self.encoding))
        except NoColumns as error:
            if file.is_named:
                raise
            self.note(f"a table in the folder is not read: {error}")

    def _passages(self, file: _File) -> Iterator[list[DocumentRow]]:
        path, name = Path(file.source), file.names[0]
        blocks = read_blocks(prose := ProseFile(path, self.encoding, self.note))
        self.left_out.update(prose.left_out)
        if dropped := most_dropped(blocks, prose):
            if not self.allow_omissions:
                advice = "If that is right, add --allow-omissions. If not, copy the text into a plain file."
                raise InputError(f"{dropped}\n{advice}")
            self.note(dropped)
        if not blocks:
            self.note(f"{path}: holds no text")
            return
        stem = _without_page_ids(name.rpartition(".")[0], blocks[0])
        passages = cut(blocks, stem, self.passage_words, self.splitter)
        ids = [f"{name}#{number}" for number in range(1, len(passages) + 1)] if passages[1:] else [name]
        origin = ((name, stem), file.replaces)
        yield [
            DocumentRow(f"{path}{p.place}", own, p.title, p.text, p.spans, None, name + p.place, (), *origin)
            for own, p in zip(ids, passages, strict=True)
        ]

    def _is_table(self, source: Source) -> bool:
        """Refuses a file of the wrong kind or size, before any time goes into the others."""
        path, suffix = Path(source), suffix_of(Path(source))
        if is_on_hub(source) or not path.exists():
            return True  # and its reader says what is wrong
        if suffix and suffix not in (*_KNOWN, *OLD_FORMATS):
            raise InputError(f"{path}: {suffix} files cannot be read; these can: {', '.join(_KNOWN)}, .zip")
        is_table = suffix not in PROSE_SUFFIXES and not _is_database(path)
        if suffix == ".txt":  # as Excel calls its tab-separated export
            lines = read_start(path, self.encoding).strip().splitlines()[:5]
            top = [re.split("[\t,;|]", line.replace('"', "")) for line in lines]
            headers = (cells for cells in top[:-1] if cells[1:] and all(len(cell.split()) < 4 for cell in cells))
            is_table = any(map(self.columns.found_in, headers))
        check_size(path, path.stat().st_size, None if is_table else MAX_PROSE_BYTES)
        return is_table


def _named(files: list[_File], earlier: Collection[str]) -> list[_File]:
    """Each takes the name that it had earlier, or else its shortest. Files that share one get folders before it."""
    shortest = {file.names[0] for file in files}
    for file in files:
        own = [name for name in file.names if name in earlier and (name == file.names[0] or name not in shortest)]
        if own:
            file.replaces, file.names = own[-1], file.names[file.names.index(own[-1]) :]
    while True:
        counts = Counter(file.names[0] for file in files)
        if not (shared := [file for file in files if counts[file.names[0]] > 1 and file.names[1:]]):
            return files
        for file in shared:
            file.names = file.names[1:]


def _is_database(path: Path) -> bool:
    return path.suffix == ".csv" and bool(_NOTION_ID.search(path.name))


def _without_page_ids(stem: str, first: Block) -> str:
    """Notion and Confluence add a page's id to its name. Other numbers in a name may mean something."""
    page = re.fullmatch(r"((?:.*/)?([^/]+))_\d{4,}", stem)
    named_so = page and first.level and " : " in first.text and spaced(first.text).endswith(spaced(page[2]))
    return page[1] if page and named_so else _NOTION_ID.sub("", stem)


def _unpacked(path: Path, folder: Path, encoding: str) -> Path:
    """Notion packs a large export as zip files within a zip file."""

    def unpack(files: list[Path]) -> None:
        with reading(path, "a zip file"):
            archives = [zipfile.ZipFile(open_archive(file), metadata_encoding=encoding) for file in files]
            parts = [part for archive in archives for part in archive.infolist()]
            check_size(path, sum(part.file_size for part in parts))
            for part in parts:  # a .txt file may be a table
                if suffix_of(Path(part.filename)) in PROSE_SUFFIXES and not part.filename.endswith(".txt"):
                    check_size(path / part.filename, part.file_size, MAX_PROSE_BYTES)
            for archive in archives:
                archive.extractall(folder)

    folder.mkdir(parents=True, exist_ok=True)
    unpack([path])
    inside = _files_in(folder)
    if all(suffix_of(file) == ".zip" for file in inside):
        unpack(inside)
        for part in inside:
            part.unlink()
    return folder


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
