"""A sweep's manifest, `sweep.json`: what decides its results, and when and where it ran."""

import os
from pathlib import Path
from typing import Any

from raybias.errors import InputError, damage_of
from raybias.io.destinations import holds
from raybias.io.file_record import RECORD, FileRecord
from raybias.io.storage import Location
from raybias.results.layout import MANIFEST, REMOTE, home_of
from raybias.strict import Record

FORMAT = 1


class Definition(Record):
    """All that a sweep's results follow from."""

    settings: dict[str, Any]  # by dotted key
    corpus: dict[str, Any]  # its `fingerprint` and, once the sweep has its own copy, its counts
    method_version: int = 1  # the first release did not store it
    preset: str | None = None
    model_revisions: dict[str, str | None] = {}  # the hub's commit, by the model's name in the settings
    model_files: dict[str, str] = {}  # the digest of each model that is a folder
    recipe_files: dict[str, str] = {}  # the digest of each file of the user's own recipes


class Manifest(Definition):
    id: str
    name: str
    started: float  # Unix time
    seconds: float  # spent so far, over all resumes
    machine: str
    notes: list[str]
    store: str  # MLflow's URI
    code: dict[str, str | None]  # the version and commit of raybias
    model_folders: dict[str, list[str]] = {}  # where each lay: seen from the sweep's folder, and as an absolute path

    def save(self, out: Location) -> None:
        with FileRecord(out).writing(MANIFEST) as path:
            self.write(path, FORMAT)

    def model_place(self, name: str, out: Location) -> str:
        """A model's name, or where its folder is now. The project may have moved, and the current folder too."""
        home = home_of(out)
        start = home.resolve() if isinstance(home, Path) else Path.cwd()
        known = (Path(os.path.normpath(start / path)) for path in self.model_folders.get(name, ()))
        return next((str(path) for path in known if path.is_dir()), name)


class RemoteSweep(Definition):
    """What the user's machine keeps of a sweep that runs on a cluster, in `remote.json`."""

    launch: str  # its name on the head
    out: str  # its folder in the cluster's storage

    def save(self, out: Location) -> None:
        with FileRecord(out).writing(REMOTE) as path:
            self.write(path, FORMAT)


def read_manifest(out: Location) -> Manifest:
    if not holds(out, MANIFEST):
        raise InputError(f"{out}: is not a sweep's folder (no {MANIFEST})")
    manifest = Manifest.read(out / MANIFEST, FORMAT)
    if not damage_of(FileRecord(out).read):  # a resume makes that record again
        FileRecord(out).checked(MANIFEST, f"put the original back, or delete {RECORD} there to accept it")
    return manifest


def read_remote(out: Location) -> RemoteSweep | None:
    return RemoteSweep.read(out / REMOTE, FORMAT) if holds(out, REMOTE) else None
