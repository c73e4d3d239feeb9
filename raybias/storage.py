"""Atomic writes to a path or to S3, and the rule that nothing is overwritten unasked."""

import errno
import json
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from raybias.errors import InputError
from raybias.s3 import S3Path

Location = Path | S3Path

_LITTER = {".DS_Store", "Thumbs.db"}  # what file managers leave in any folder they show
_UNFINISHED = ".unfinished-upload"  # S3 cannot rename a folder into place, so this marks one that is not whole


def typed_path(text: str) -> Path:
    """A path from a setting, where no shell has expanded the `~`."""
    try:
        return Path(text).expanduser()
    except RuntimeError:  # no such user
        return Path(text)


def typed_location(text: str) -> Location:
    return S3Path.parse(text) if "://" in text else typed_path(text)


def _scratch_beside(path: Path) -> Path:
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="raybias-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


@contextmanager
def new_file(path: Location) -> Iterator[Path]:
    """Yields a scratch path that becomes `path` only if the block succeeds."""
    if isinstance(path, S3Path):
        with scratch_folder() as folder:
            yield folder / path.name
            path.upload(folder / path.name)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = _scratch_beside(path)
    try:
        yield scratch
        scratch.replace(path)
    except OSError as error:
        if error.filename in (None, str(scratch)):
            error.filename = str(path)
        raise
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def new_folder(path: Location) -> Iterator[Path]:
    """Yields a scratch folder that replaces `path` only if the block succeeds."""
    if isinstance(path, S3Path):
        with scratch_folder() as scratch:
            yield scratch
            path.remove()
            write_bytes(path / _UNFINISHED, b"")
            _upload(scratch, path)
            remove(path / _UNFINISHED)
        return
    path = path.resolve()
    # Replacing the current folder would leave the user's shell in a deleted one, and a mount cannot be renamed.
    in_place = path == Path.cwd() or path.is_mount()
    scratch = _scratch_beside(path / path.name if in_place else path)
    make_folder(scratch, shown_as=path)
    try:
        yield scratch
        if in_place:
            for entry in set(path.iterdir()) - {scratch}:
                remove(entry)
            for entry in list(scratch.iterdir()):
                entry.rename(path / entry.name)
        elif path.exists():
            old = path.rename(_scratch_beside(path))
            scratch.rename(path)
            shutil.rmtree(old)
        else:
            scratch.rename(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def adding_to(folder: Location) -> Iterator[Path]:
    """Yields a folder on this machine. What the block writes there joins `folder`, file by file."""
    if isinstance(folder, Path):
        folder.mkdir(parents=True, exist_ok=True)
        yield folder
        return
    with scratch_folder() as scratch:
        yield scratch
        _upload(scratch, folder)


@contextmanager
def local_copy(folder: Location, wanted: Callable[[str], bool] = lambda name: True) -> Iterator[Path]:
    """Yields a folder on this machine that holds the wanted files: a path is its own copy.

    The others may be empty. They are there because DeepSpeed looks for every worker's shard, and reads only its own.
    """
    if isinstance(folder, Path):
        yield folder
        return
    with scratch_folder() as scratch:
        for name in folder.files():
            if wanted(name):
                (folder / name).download(inside(scratch, name))
            else:
                write_bytes(inside(scratch, name), b"")
        yield scratch


def _upload(source: Path, target: S3Path) -> None:
    for name in files_under(source):
        (target / name).upload(source / name)


def inside(folder: Path, name: str) -> Path:
    """The path of a file whose name came from another machine."""
    if not (folder / name).resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{name}: points outside its folder")
    return folder / name


def files_under(folder: Location) -> list[str]:
    if isinstance(folder, S3Path):
        return folder.files()
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def names_in(folder: Location) -> list[str]:
    return sorted(entry.name for entry in folder.iterdir()) if folder.is_dir() else []


def remove(path: Location) -> None:
    """A file or a whole folder, if it is there."""
    if isinstance(path, S3Path):
        path.remove()
    elif path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def make_folder(path: Path, shown_as: Path | None = None) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{shown_as or path}: cannot write here: {error.strerror}") from None


def is_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def describe_os_error(error: OSError) -> str:
    cause = "the disk is full" if is_full(error) else error.strerror or str(error)
    return f"{error.filename}: {cause}" if error.filename else cause


def is_unfinished(folder: Location) -> bool:
    return (folder / _UNFINISHED).is_file()


def check_unused(folder: Path) -> None:
    if folder.is_file() or names_in(folder):
        raise InputError(f"{folder}: already exists; choose another --out")


def check_destination(path: Location, *, overwrite: bool, entries: set[str], marker: str) -> None:
    """Refuses a used folder. `overwrite` covers only a folder that holds nothing but our own `entries`."""
    if not path.exists():
        return
    if not path.is_dir():
        raise InputError(f"{path}: is a file, and the output is a folder")
    found = {name for name in names_in(path) if not (name.startswith(".") and name.endswith(".partial"))} - _LITTER
    if not found or (_UNFINISHED in found and found <= entries | {_UNFINISHED}):
        return
    foreign = sorted(found - entries)
    if foreign or marker not in found:
        example = (foreign or sorted(found))[0]
        raise InputError(f"{path}: holds files that this command did not write ({example}); choose another --out")
    if not overwrite:
        raise InputError(f"{path}: already exists; choose another --out, or pass --overwrite")


def write_bytes(path: Location, content: bytes) -> None:
    with new_file(path) as scratch:
        scratch.write_bytes(content)


def write_json(path: Location, value: Any) -> None:
    with new_file(path) as scratch:
        scratch.write_text(json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n", "utf-8")


def write_json_lines(path: Location, rows: Iterable[Any]) -> None:
    with new_file(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        for row in rows:
            file.write(json.dumps(row, ensure_ascii=False) + "\n")


def read_stored(path: Location, newest_format: int) -> dict[str, Any]:
    """Reads one of our own JSON files, refusing a format from a later release."""
    try:
        value = json.loads(path.read_bytes())
    except OSError as error:
        if error.errno == errno.EIO:  # the storage is at fault, and may recover
            raise
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{path}: is damaged: {error}") from None
    if not isinstance(value, dict) or not isinstance(value.get("format"), int):
        raise InputError(f"{path}: has no format number, so raybias did not write it")
    if value["format"] > newest_format:
        raise InputError(f"{path}: has format {value['format']}, from a later release; upgrade raybias")
    return value
