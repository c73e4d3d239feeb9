"""A run's checkpoints on disk: `step-N/` folders that count once their manifest is there. It does not import torch."""

import re
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from raybias.io.file_record import RECORD, FileRecord
from raybias.io.storage import Location, names_in, read_stored, remove, remove_files

FORMAT = 1
MANIFEST = "checkpoint.json"
UNFINISHED = ".next.partial"  # the folder of a checkpoint while it is written


@dataclass(frozen=True)
class Progress:
    step: int = 0  # updates made so far
    tokens: int = 0
    seconds: float = 0.0


def checkpoints_in(folder: Location) -> list[Location]:
    """The newest first, whole or not."""
    steps = sorted(int(found[1]) for name in names_in(folder) if (found := re.fullmatch(r"step-(0|[1-9]\d*)", name)))
    return [folder / f"step-{step}" for step in reversed(steps)]


def newest_checkpoint(folder: Location) -> Location | None:
    return next((place for place in checkpoints_in(folder) if (place / MANIFEST).is_file()), None)


def was_interrupted(checkpoint: Location) -> bool:
    """Whether its upload was begun and never ended. That is no damage, and the next save removes it."""
    listed = FileRecord(checkpoint.parent).files
    return listed.get(f"{checkpoint.name}/{MANIFEST}", "") is None and not (checkpoint / MANIFEST).is_file()


def progress_at(checkpoint: Location) -> Progress:
    stored = read_stored(checkpoint / MANIFEST, FORMAT)
    return Progress(stored["step"], stored["tokens"], stored["seconds"])


def checkpoint_fault(checkpoint: Location, local: Location | None = None) -> str | None:
    """What is damaged in it. The tensors are read only from a `local` copy, which may be the checkpoint itself."""
    record = FileRecord(checkpoint.parent)
    if len({record.label, FileRecord(checkpoint.parent.parent).label} - {""}) > 1:
        return f"{checkpoint}: is the checkpoint of another trial"
    own = [name for name in record.files if name.startswith(f"{checkpoint.name}/")]
    paths = [checkpoint / MANIFEST, *(checkpoint.parent / name for name in own)]
    faults = [f"{path}: is missing" for path in paths if not path.is_file()]
    if fault := next(iter(faults), None) or next(record.faults(f"{checkpoint.name}/{MANIFEST}"), None):
        return fault
    for path in sorted(local.rglob("*.pt")) if isinstance(local, Path) else ():
        if not _is_whole(path):
            return f"{checkpoint / path.relative_to(str(local)).as_posix()}: is cut short, or was changed inside"
    return None


def _is_whole(path: Path) -> bool:
    """PyTorch stores a checksum with each tensor, and does not look at it when it loads one."""
    with suppress(zipfile.BadZipFile, EOFError, NotImplementedError, ValueError), zipfile.ZipFile(path) as archive:
        return archive.testzip() is None
    return False


def remove_checkpoints(folder: Location, keep: str | None = None) -> None:
    """Files that the user put among them stay. A manifest goes first, so that what a crash leaves does not count."""
    record = FileRecord(folder)
    steps = {name.partition("/")[0] for name in record.files} - {keep}
    linked = {step for step in steps if isinstance(folder, Path) and (folder / step).is_symlink()}
    going = [name for name in record.files if name.partition("/")[0] in steps - linked and ".." not in name]
    remove_files(folder, sorted(going, key=lambda name: not name.endswith(MANIFEST)))
    remove(folder / UNFINISHED)
    for step in steps:
        record.update({}, without=step)
    if not keep:
        remove_files(folder.parent, [f"{folder.name}/{RECORD}"])
