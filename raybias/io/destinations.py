"""Output folders and files. raybias replaces only what it wrote itself, and only when asked to.

A command claims its destination before it works, and publishes to that claim when it is done. A folder keeps a record
of the files that raybias put there.
"""

import errno
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from raybias.io.publishing import (
    JOURNAL,
    Digests,
    Occupied,
    contents,
    file_digest,
    folders_above,
    is_being_published,
    is_regular_file,
    publish,
    resume_publishing,
)
from raybias.io.storage import (
    Location,
    files_under,
    flush,
    lock_for,
    make_folder,
    move,
    read_stored,
    remove,
    resolved,
    scratch_beside,
    scratch_file,
    scratch_folder,
    typed_location,
    upload,
    write_json,
)

FORMAT = 1
RECORD = ".raybias-files.json"
_UNFINISHED = ".unfinished-upload"  # release 0.1 marks a folder on S3 with this until the folder is whole
_MATCHES_NOTHING = "(?!)"


@dataclass(frozen=True)
class Layout:
    """How to recognise one kind of output folder. Every field except `markers` is a regular expression."""

    markers: tuple[str, ...] = ()  # such a folder holds one of these files; with none, no folder is replaced
    names: str = _MATCHES_NOTHING  # the names of its files, for a folder that has no record
    opening: bytes = rb'\{\s*"format": \d'  # how a marker file starts, for a folder that has no record
    recorded: str = ""  # the folders in it that keep a record; "" is the folder itself


_UNUSED_ONLY = Layout()


@dataclass(frozen=True)
class Claim:
    """A folder that may be written, and the earlier output in it that will go."""

    folder: Location
    layout: Layout
    replaces: Digests
    label: str = ""  # for the record: what the new output is


def claim_folder(
    place: Location, layout: Layout = _UNUSED_ONLY, overwrite: bool = False, inputs: Iterable[object] = ()
) -> Claim:
    """Refuses a used folder. `overwrite` covers only untouched output of the same layout that is not an input."""
    folder = resolved(place)
    if folder.exists() and not folder.is_dir():
        raise Occupied(f"{folder}: is a file, and the output is a folder")
    with lock_for(folder, "publish"):
        resume_publishing(folder)
        if not layout.markers and any(contents(folder)):
            raise Occupied(f"{folder}: already exists; choose another --out")
        own = dict(_own_files(folder, layout))
    if own and _UNFINISHED not in own:
        marker = next((name for name in layout.markers if name in own), None)
        if not marker or not (own[marker] or re.match(layout.opening, (folder / marker).read_bytes())):
            raise _not_ours(folder, marker or min(own.keys() - {RECORD}, default=RECORD))
        if read := next((path for path in _input_locations(inputs) if _within(path, folder)), None):
            raise Occupied(f"{folder}: replacing it would lose this command's input {read}; choose another --out")
        if not overwrite:
            raise Occupied(f"{folder}: already exists; choose another --out, or pass --overwrite")
    return Claim(folder, layout, own)


@dataclass(frozen=True)
class Staging:
    """Where an output's files wait until they are published."""

    local: Path  # for this process to write in
    shared: Location  # for other machines to write in; on a disk, the same folder
    digests: dict[str, str]  # the SHA-256 of each file that they wrote, which the block fills in


@contextmanager
def new_folder(target: Claim | Location) -> Iterator[Path]:
    """Yields a scratch folder, whose files are published if the block succeeds. A plain location must be unused."""
    with staging(target) as files:
        yield files.local


@contextmanager
def staging(target: Claim | Location) -> Iterator[Staging]:
    """Like `new_folder`, for an output that other machines help to write."""
    claim = target if isinstance(target, Claim) else claim_folder(target)
    folder = claim.folder
    # Inside a folder that exists, the files are on its disk, take its group and stay as private as it is.
    staged = scratch_beside(folder / "new" if folder.is_dir() or not isinstance(folder, Path) else folder)
    try:
        with _local_folder_for(staged, folder) as scratch:
            digests: dict[str, str] = {}
            yield Staging(scratch, staged.resolve(), digests)
            if digests and (lost := digests.keys() - set(files_under(staged))):
                raise OSError(errno.EIO, f"a worker wrote {min(lost)}, and this machine does not see it", str(folder))
            if re.fullmatch(claim.layout.recorded, ""):
                own = {
                    name: file_digest(scratch / name) for name in files_under(scratch) if name not in (RECORD, *digests)
                }
                digests = dict(sorted((digests | own).items()))
                write_json(scratch / RECORD, {"format": FORMAT, "label": claim.label, "files": digests})
        with lock_for(folder, "publish"):
            publish(staged, folder, claim.replaces, claim.layout.markers)
    finally:
        with suppress(OSError):  # which would hide why the block failed
            if not is_being_published(staged, folder):
                remove(staged)


def holds(folder: Location, marker: str) -> bool:
    """Whether a whole output with this file is there. Finishes a publishing that a crash has interrupted."""
    if (folder / JOURNAL).is_file():
        with lock_for(folder, "publish"):
            resume_publishing(folder)
    return (folder / marker).is_file() and not (folder / _UNFINISHED).is_file()


def is_output(folder: Path) -> bool:
    """Whether raybias wrote this folder. A sweep keeps no record, and neither does a corpus from the first release."""
    markers = (folder / name for name in (RECORD, "corpus.json", "sweep.json", "remote.json"))
    return any(marker.is_file() and re.match(Layout.opening, marker.read_bytes()) for marker in markers)


def read_record(folder: Location) -> dict[str, Any] | None:
    """The label and the files that raybias recorded in a folder, if it did."""
    return read_stored(folder / RECORD, FORMAT) if holds(folder, RECORD) else None


@dataclass(frozen=True)
class FileClaim:
    """A file that may be written, and the state of the one that it replaces."""

    path: Path
    replaces: tuple[int, ...] | None

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yields a scratch path, which is published if the block succeeds."""
        make_folder(self.path.parent)
        with scratch_file(self.path) as scratch:
            yield scratch
            flush(scratch)
            with lock_for(self.path, "publish"):
                if _file_state(self.path) != self.replaces:
                    raise Occupied(f"{self.path}: was written while this command ran, so it is left as it is")
                move(scratch, self.path)


def claim_file(
    place: Path, overwrite: bool = False, inputs: Iterable[object] = (), advice: str = ", or pass --overwrite"
) -> FileClaim:
    """Refuses a file that exists. `overwrite` does not cover an input, or a file in a folder that is one."""
    path = resolved(place)
    if path.exists():
        if not path.is_file():
            raise Occupied(f"{path}: is {'a folder' if path.is_dir() else 'not a plain file'}; choose another --out")
        if read := next((other for other in _input_locations(inputs) if _within(path, other)), None):
            raise Occupied(f"{path}: already exists, and belongs to the input {read}; choose another --out")
        if not overwrite:
            raise Occupied(f"{path}: already exists; choose another --out{advice}")
    return FileClaim(path, _file_state(path))


def _file_state(path: Path) -> tuple[int, ...] | None:
    found = path.lstat() if os.path.lexists(path) else None
    return found and (found.st_ino, found.st_size, found.st_mtime_ns)


def _input_locations(inputs: Iterable[object]) -> Iterator[Location]:
    """The inputs that are files or folders, and not, say, a model's name on the hub."""
    named = (str(one) for one in inputs if one)
    places = (typed_location(name) for name in named if name.startswith("s3://") or "://" not in name)
    return (resolved(place) for place in places if not isinstance(place, Path) or os.path.exists(place))  # noqa: PTH110


def _within(path: Location, folder: Location) -> bool:
    if isinstance(path, Path) and isinstance(folder, Path):
        return any(folder.samefile(above) for above in (path, *path.absolute().parents))
    return f"{path}/".startswith(f"{folder}/")


def _own_files(folder: Location, layout: Layout) -> Iterator[tuple[str, str | None]]:
    """Every file in the folder, with its digest. Refuses at the first that raybias did not leave as it is."""

    @cache
    def recorded_in(part: str) -> dict[str, str] | None:
        path = folder / f"{part}/{RECORD}".removeprefix("/")
        if not (re.fullmatch(layout.recorded, part) and path.is_file()):
            return None
        return {**read_stored(path, FORMAT)["files"], RECORD: file_digest(path)}

    for name in contents(folder):
        path = folder / name
        if not is_regular_file(path):
            raise _not_ours(folder, name)
        for part in ("", *folders_above(name)):
            if (record := recorded_in(part)) is not None:
                if not (digest := record.get(name.removeprefix(f"{part}/"))):
                    raise _not_ours(folder, name)
                if digest != file_digest(path):
                    raise Occupied(f"{folder}: {name} was changed after raybias wrote it; choose another --out")
                yield name, digest
                break
        else:
            if name != _UNFINISHED and not re.fullmatch(layout.names, name):
                raise _not_ours(folder, name)
            yield name, None


def _not_ours(folder: Location, example: str) -> Occupied:
    return Occupied(f"{folder}: holds files that this command did not write ({example}); choose another --out")


@contextmanager
def _local_folder_for(staged: Location, folder: Location) -> Iterator[Path]:
    """Yields a folder on this machine. After the block, its files are safely in `staged`."""
    if isinstance(staged, Path):
        make_folder(staged, shown_as=folder)
        yield staged
        for path in (*staged.rglob("*"), staged, staged.parent):
            flush(path)
    else:
        with scratch_folder() as scratch:
            yield scratch
            upload(scratch, staged)
