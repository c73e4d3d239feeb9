"""The hidden record in which a folder lists the files that raybias wrote there, with their checksums.

It shows which files `--overwrite` may replace, and which have been damaged. A record has one writer. It may list the
record of a subfolder, whose files then belong to it too.
"""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from raybias.errors import InputError
from raybias.io.storage import Location, read_stored, scratch_folder, write_json

FORMAT = 1
RECORD = ".raybias-files.json"

Digests = Mapping[str, str | None]  # SHA-256 by file name; None for a file that is being written, or has no checksum


@dataclass(frozen=True)
class FileRecord:
    folder: Location

    @property
    def path(self) -> Location:
        return self.folder / RECORD

    def read(self) -> tuple[str, dict[str, str | None]]:
        """The label, which says what the files are, and the files. Both are empty if there is no record."""
        if not self.path.is_file():
            return "", {}
        stored = read_stored(self.path, FORMAT)
        if not (isinstance(stored.get("label"), str) and isinstance(stored.get("files"), dict)):
            raise InputError(f"{self.path}: is damaged: it lists no files")
        return stored["label"], stored["files"]

    @property
    def label(self) -> str:
        return self.read()[0]

    @property
    def files(self) -> dict[str, str | None]:
        return self.read()[1]

    def all_files(self) -> dict[str, str | None]:
        """With the record itself, and the files of the records that it lists."""
        files = self.files
        for below in [name.removesuffix(RECORD) for name in files if name.endswith(f"/{RECORD}")]:
            if ".." not in below.split("/"):
                files |= {below + name: own for name, own in FileRecord(self.folder / below).all_files().items()}
        return files | {RECORD: None} if self.path.is_file() else {}

    def update(self, files: Digests, label: str | None = None, without: str | None = None) -> None:
        """Lists these files, and no longer the file or the folder `without`."""
        old_label, old = self.read()
        kept = {
            name: digest
            for name, digest in old.items()
            if not (without and PurePosixPath(name).is_relative_to(without))
        }
        write_json(
            self.path,
            {"format": FORMAT, "label": label or old_label, "files": dict(sorted((kept | dict(files)).items()))},
        )

    @contextmanager
    def writing(self, name: str) -> Iterator[Location]:
        """Yields the file's path. It has no checksum during the block, so a crash there does not look like damage."""
        self.update({name: None})
        yield self.folder / name
        self.update({name: file_digest(self.folder / name)})

    def checked(self, name: str, advice: str) -> Location:
        """The path of a file that is as it was written, or of which that is not known."""
        if fault := next(self.faults(name), None):
            raise InputError(f"{fault}; {advice}")
        return self.folder / name

    def faults(self, *names: str) -> Iterator[str]:
        """What is wrong with these files, or else with any of the record's."""
        files = self.files
        for name in names or files:
            path, digest = self.folder / name, files.get(name)
            # The record is read again, since a running sweep may have written the file meanwhile.
            if digest and not (path.is_file() and file_digest(path) == digest) and self.files.get(name) == digest:
                yield f"{path}: {'was changed after raybias wrote it' if path.is_file() else 'is missing'}"


def file_digest(path: Location) -> str:
    if not isinstance(path, Path):
        with scratch_folder() as scratch:
            path.download_to(scratch / "copy")
            return file_digest(scratch / "copy")
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest(text: str) -> str:
    """A short one, to name things by."""
    return hashlib.sha256(text.encode()).hexdigest()[:16]
