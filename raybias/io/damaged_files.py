"""Moves a damaged file out of the way, where raybias can do without it. Nothing is deleted."""

import sqlite3
from contextlib import closing
from itertools import count
from pathlib import Path

_SQLITE_HEADER, _SMALLEST_PAGE = b"SQLite format 3\0", 512


def set_aside(path: Path) -> Path:
    """Returns the file's new path."""
    return path.rename(next(new for n in count(1) if not (new := Path(f"{path}.damaged-{n}")).exists()))


def set_aside_damaged_database(path: Path) -> Path | None:
    """The new path of a SQLite file that is cut off or corrupt. Any other file stays, since it is not ours."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        start = file.read(_SMALLEST_PAGE)
    if any(start) and not _SQLITE_HEADER.startswith(start[: len(_SQLITE_HEADER)]):  # a crash may leave zeros
        return None
    try:
        with closing(sqlite3.connect(path, timeout=60)) as database:
            whole = database.execute("pragma quick_check(1)").fetchone() == ("ok",)
        whole &= path.stat().st_size % _SMALLEST_PAGE == 0  # SQLite reads the rest of a cut-off page as zeros
    except sqlite3.DatabaseError as error:
        whole = error.sqlite_errorcode not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
    return None if whole else set_aside(path)
