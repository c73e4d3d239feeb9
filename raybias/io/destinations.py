"""Output folders and files. raybias replaces only what it wrote itself, and only when asked to.

A command claims its destination before it works, and publishes to that claim when it is done. A folder keeps a record
of the files that raybias put there.
"""

import errno
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from raybias.io.file_record import RECORD, Digests, FileRecord, file_digest
from raybias.io.locks import lock_for
from raybias.io.publishing import (
    JOURNAL,
    Occupied,
    contents,
    is_being_published,
    is_regular_file,
    publish,
    resume_publishing,
)
from raybias.io.storage import (
    Location,
    files_under,
    flush,
    make_folder,
    move,
    remove,
    resolved,
    scratch_beside,
    scratch_file,
    scratch_folder,
    typed_location,
    upload,
)

_AMONG_OTHERS = "among other files"  # the label of a record in a folder that is the user's
_UNFINISHED = ".unfinished-upload"  # the first release marks a folder on S3 with this until the folder is whole


@dataclass(frozen=True)
class Claim:
    """A folder that may be written, and the earlier output in it that will go."""

    folder: Location
    markers: tuple[str, ...]  # a whole output of this kind holds one of these files
    replaces: Digests
    label: str = ""  # for the record: what the new output is


def claim_folder(
    place: Location, markers: tuple[str, ...] = (), overwrite: bool = False, inputs: Iterable[object] = ()
) -> Claim:
    """Refuses a used folder. `overwrite` covers only untouched output with one of the `markers`, and no input."""
    folder = resolved(place)
    if folder.exists() and not folder.is_dir():
        raise Occupied(f"{folder}: is a file, and the output is a folder")
    with lock_for(folder, "publish"):
        resume_publishing(folder)
        if not (found := next(contents(folder), None)):
            return Claim(folder, markers, {})
        if not markers:
            raise Occupied(f"{folder}: already exists; choose another --out")
        own = FileRecord(folder).all_files()
        if not own and any((folder / marker).is_file() for marker in markers):
            raise Occupied(f"{folder}: has no record of which files raybias wrote; delete it, or choose another --out")
        for name in contents(folder):
            if name not in own or not is_regular_file(folder / name):
                raise _not_ours(folder, name)
            if own[name] and own[name] != file_digest(folder / name):
                raise Occupied(f"{folder}: {name} was changed after raybias wrote it; choose another --out")
    if own.keys().isdisjoint(markers):
        raise _not_ours(folder, min(own.keys() - {RECORD}, default=found))
    if read := next((path for path in _input_locations(inputs) if _within(path, folder)), None):
        raise Occupied(f"{folder}: replacing it would lose this command's input {read}; choose another --out")
    if not overwrite:
        raise Occupied(f"{folder}: already exists; choose another --out, or pass --overwrite")
    return Claim(folder, markers, own)


def _not_ours(folder: Location, example: str) -> Occupied:
    return Occupied(f"{folder}: holds files that this command did not write ({example}); choose another --out")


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
            _record(scratch, digests, claim.label)
        with lock_for(folder, "publish"):
            publish(staged, folder, claim.replaces, claim.markers)
    finally:
        with suppress(OSError):  # which would hide why the block failed
            if not is_being_published(staged, folder):
                remove(staged)


def _record(scratch: Path, digests: Digests, label: str) -> None:
    """Lists the files that no record in the folder lists yet."""
    names, record = files_under(scratch), FileRecord(scratch)
    record.update({name: None for name in names if name.endswith(f"/{RECORD}")} | dict(digests), label)
    listed = record.all_files()
    record.update({name: file_digest(scratch / name) for name in names if name not in listed})


def holds(folder: Location, marker: str) -> bool:
    """Whether a whole output with this file is there. Finishes a publishing that a crash has interrupted."""
    if (folder / JOURNAL).is_file():
        with lock_for(folder, "publish"):
            resume_publishing(folder)
    return (folder / marker).is_file() and not (folder / _UNFINISHED).is_file()


def is_output(folder: Path) -> bool:
    """Whether raybias wrote this folder. A corpus or a sweep from an earlier release may have no record."""
    markers = (folder / name for name in (RECORD, "corpus.json", "sweep.json", "remote.json"))
    ours = rb'\{\s*"format": \d+,(?!\s*"label": "%s")' % _AMONG_OTHERS.encode()
    return any(marker.is_file() and re.match(ours, marker.read_bytes()) for marker in markers)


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


def write_among_others(folder: Path, files: Mapping[str, bytes], overwrite: bool) -> None:
    """Writes into a folder of the user's: all files or none. `overwrite` covers only unedited ones of raybias's."""
    record = FileRecord(folder)
    label, listed = record.read() if record.path.is_file() else (_AMONG_OTHERS, {})
    for name, content in files.items():
        path = folder / name
        if path.is_file() and path.read_bytes() != content and file_digest(path) != listed.get(name):
            raise Occupied(f"{path}: raybias has no record of writing this file as it is; choose another folder")
    for name, claim in {name: claim_file(folder / name, overwrite) for name in files}.items():
        with claim.writing() as scratch:
            scratch.write_bytes(files[name])
        record.update({name: file_digest(folder / name)}, label)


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
