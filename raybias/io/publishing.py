"""Moves staged files into an output folder, so that a crash leaves the old output or the new one.

A folder that exists is kept, with its permissions, and the files are moved into it. A journal is written first, from
which the next command finishes what a crash has interrupted. Callers hold the folder's "publish" lock.
"""

import os
import re
import shutil
from collections.abc import Container, Iterable, Iterator
from pathlib import Path, PurePosixPath

from raybias.errors import InputError
from raybias.io.file_record import Digests, file_digest
from raybias.io.storage import (
    Location,
    entries_under,
    files_under,
    flush,
    move,
    read_stored,
    remove,
    remove_files,
    write_json,
)

FORMAT = 1
JOURNAL = ".raybias-journal.json"
# What file managers and unfinished writes leave behind. It is neither removed nor in the way.
_LITTER = re.compile(r"(.*/)?(\.DS_Store|Thumbs\.db|\.[^/]*\.partial(/.*)?)")


class Occupied(InputError):
    """The destination holds something that may not be replaced."""


def publish(staged: Location, folder: Location, replaces: Digests, markers: Container[str]) -> None:
    """Renames the staged folder into place, or writes a journal and moves its files into the folder that is there."""
    if isinstance(folder, Path) and isinstance(staged, Path) and not os.path.lexists(folder):
        staged.rename(folder)
        flush(folder.parent)
        return
    resume_publishing(folder)
    # A marker goes last, so that a new folder does not look whole before it is.
    names = sorted(files_under(staged), key=lambda name: name in markers)
    _check_unchanged(folder, names, replaces)
    if isinstance(folder, Path) and staged.parent != folder:  # the folder was made while the command ran
        staged = Path(shutil.move(str(staged), folder))
    journal = {"format": FORMAT, "staged": staged.name, "files": names, "replaces": replaces}
    write_json(folder / JOURNAL, journal)
    _move_in(folder, staged, names, replaces.keys() - set(names))


def is_being_published(staged: Location, folder: Location) -> bool:
    """Whether the folder's journal still needs the staged files."""
    return (folder / JOURNAL).is_file() and read_stored(folder / JOURNAL, FORMAT)["staged"] == staged.name


def resume_publishing(folder: Location) -> None:
    """Finishes the moves that a journal lists, if a crash has left one."""
    if not (folder / JOURNAL).is_file():
        return
    journal = read_stored(folder / JOURNAL, FORMAT)
    # The journal may have come with someone else's folder, so only names that a listing shows are used.
    staged = folder / PurePosixPath(journal["staged"]).name
    there = set(entries_under(folder))
    waiting = [name for name in journal["files"] if f"{staged.name}/{name}" in there]
    if not _LITTER.fullmatch(staged.name):
        raise InputError(f"{folder / JOURNAL}: is damaged")
    # S3 moves a file by copying it, so a file may be in both places.
    waiting = [
        name for name in waiting if name not in there or file_digest(folder / name) != file_digest(staged / name)
    ]
    outdated = (there & journal["replaces"].keys()) - set(journal["files"])
    going = outdated.union(waiting)
    _check_unchanged(folder, waiting, {name: digest for name, digest in journal["replaces"].items() if name in going})
    _move_in(folder, staged, waiting, outdated)


def _check_unchanged(folder: Location, names: list[str], replaces: Digests) -> None:
    """Refuses if a file that is to go was changed, or if one has appeared where a new one belongs."""
    new = set(names)
    needed = new.union(*map(folders_above, new))
    if isinstance(folder, Path) and (folder.is_symlink() or not folder.is_dir()):
        raise Occupied(f"{folder}: was made while this command ran, so it is left as it is")
    for name in contents(folder):
        if name in replaces:
            changed = not is_regular_file(folder / name) or (
                replaces[name] and replaces[name] != file_digest(folder / name)
            )
        else:
            changed = name in needed or not new.isdisjoint(folders_above(name))
        if changed:
            raise Occupied(f"{folder}: {name} was written while this command ran, so the folder is left as it is")


def _move_in(folder: Location, staged: Location, names: Iterable[str], outdated: Iterable[str]) -> None:
    for name in names:
        move(staged / name, folder / name)
    remove_files(folder, set(outdated).intersection(entries_under(folder)))  # a listing follows no link
    remove(staged)
    remove_files(folder, [JOURNAL])


def contents(folder: Location) -> Iterator[str]:
    """The files in a folder, without litter."""
    return (name for name in entries_under(folder) if not _LITTER.fullmatch(name))


def folders_above(name: str) -> list[str]:
    return [str(above) for above in PurePosixPath(name).parents[:-1]]


def is_regular_file(path: Location) -> bool:
    return not isinstance(path, Path) or (path.is_file() and not path.is_symlink())
