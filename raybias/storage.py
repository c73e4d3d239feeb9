"""Atomic writes, and the rule that nothing is overwritten unasked."""

import json
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from raybias.errors import InputError

_LITTER = {".DS_Store", "Thumbs.db"}  # what file managers leave in any folder they show


def typed_path(text: str) -> Path:
    """A path from a setting, where no shell has expanded the `~`."""
    try:
        return Path(text).expanduser()
    except RuntimeError:  # no such user
        return Path(text)


def _scratch_beside(path: Path) -> Path:
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """Yields a scratch path that becomes `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = _scratch_beside(path)
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yields a scratch folder that replaces `path` only if the block succeeds."""
    path = path.resolve()
    scratch = _scratch_beside(path)
    make_folder(scratch, shown_as=path)
    try:
        yield scratch
        if path == Path.cwd():
            _move_contents(scratch, path)
        elif path.exists():
            old = path.rename(_scratch_beside(path))
            scratch.rename(path)
            shutil.rmtree(old)
        else:
            scratch.rename(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _move_contents(source: Path, target: Path) -> None:
    """Replacing the current folder itself would leave the user's shell in a deleted one."""
    for entry in list(target.iterdir()):
        shutil.rmtree(entry) if entry.is_dir() and not entry.is_symlink() else entry.unlink()
    for entry in list(source.iterdir()):
        entry.rename(target / entry.name)


def make_folder(path: Path, shown_as: Path | None = None) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{shown_as or path}: cannot write here: {error.strerror}") from None


def check_destination(path: Path, *, overwrite: bool, entries: set[str], marker: str) -> None:
    """Refuses a used folder. `overwrite` covers only a folder that holds nothing but our own `entries`."""
    if not path.exists():
        return
    if not path.is_dir():
        raise InputError(f"{path}: is a file, and the output is a folder")
    found = {entry.name for entry in path.iterdir()} - _LITTER
    if not found:
        return
    foreign = sorted(name for name in found - entries if not name.endswith(".partial"))
    if foreign or marker not in found:
        example = (foreign or sorted(found))[0]
        raise InputError(f"{path}: holds files that this command did not write ({example}); choose another --out")
    if not overwrite:
        raise InputError(f"{path}: already exists; choose another --out, or pass --overwrite")


def write_json(path: Path, value: Any) -> None:
    with new_file(path) as scratch:
        scratch.write_text(json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n", "utf-8")


def write_json_lines(path: Path, rows: Iterable[Any]) -> None:
    with new_file(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        for row in rows:
            file.write(json.dumps(row, ensure_ascii=False) + "\n")


def read_stored(path: Path, newest_format: int) -> dict[str, Any]:
    """Reads one of our own JSON files, refusing a format from a later release."""
    try:
        value = json.loads(path.read_text("utf-8"))
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{path}: is damaged: {error}") from None
    if not isinstance(value, dict) or not isinstance(value.get("format"), int):
        raise InputError(f"{path}: has no format number, so raybias did not write it")
    if value["format"] > newest_format:
        raise InputError(f"{path}: has format {value['format']}, from a later release; upgrade raybias")
    return value
