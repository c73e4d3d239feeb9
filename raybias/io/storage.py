"""Files on a disk or on S3. A write appears whole or not at all, and is on the disk before it returns."""

import errno
import json
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from raybias.errors import InputError, LaterFormat

if TYPE_CHECKING:
    from raybias.io.s3 import S3Path

    Location = Path | S3Path
else:
    Location = os.PathLike  # both are, and a program that uses only paths does not wait for boto3
L = TypeVar("L", bound=Location)


def typed_path(text: str) -> Path:
    """A path as the user typed it in a setting, where no shell has expanded the `~`."""
    try:
        return Path(text).expanduser()
    except RuntimeError:  # no such user
        return Path(text)


def typed_location(text: str) -> Location:
    """A path or an s3:// URI, as the user typed it."""
    if "://" not in text:
        return typed_path(text)
    if not re.fullmatch(r"s3://[\w.-]+(/[^?]*)?", text):  # and not quoted, since what is wrong with it may be a key
        raise InputError(
            "storage is a path or s3://BUCKET/FOLDER, with no key or query in it; "
            "keys go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and another server in AWS_ENDPOINT_URL"
        )
    from raybias.io.s3 import S3Path

    return S3Path("s3://" + "/".join(filter(None, text.split("/")[2:])))


def resolved(place: L) -> L:
    """The place that a write reaches, with no `..` or link left in it. It stays relative where it can."""
    if not isinstance(place, Path):
        if {".", ".."} & set(str(place).split("/")):  # some servers follow them, and some do not
            raise InputError(f"{place}: write this URI without . and ..")
        return place
    real = Path(os.path.realpath(place))
    if any(path.is_symlink() for path in (real, *real.parents)):
        raise InputError(f"{place}: its links form a loop")
    short = not place.is_absolute() and real.is_relative_to(Path.cwd())
    return real.relative_to(Path.cwd()) if short else real  # type: ignore[return-value]


def scratch_beside(path: L) -> L:
    """An unused hidden name in the same folder as `path`."""
    return path.parent / f".{path.name[:50]}.{uuid.uuid4().hex[:8]}.partial"  # type: ignore[return-value]


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="raybias-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


@contextmanager
def new_file(path: Location) -> Iterator[Path]:
    """Yields a scratch path that becomes `path` only if the block succeeds."""
    if not isinstance(path, Path):
        with scratch_folder() as folder:
            yield folder / path.name
            path.upload_from(folder / path.name, force_overwrite_to_cloud=True)
        return
    _make_folders(path.parent)
    with scratch_file(path) as scratch:
        yield scratch
        flush(scratch)
        move(scratch, path)


@contextmanager
def scratch_file(path: Path) -> Iterator[Path]:
    """Yields a path for the next contents of `path`, and removes what the block leaves there."""
    scratch = scratch_beside(path)
    try:
        if path.exists():
            scratch.touch(0o600)  # the file that it replaces may be private
        yield scratch
    except OSError as error:
        if error.filename in (None, str(scratch)):
            error.filename = str(path)
        raise
    finally:
        scratch.unlink(missing_ok=True)


def flush(path: Path) -> None:
    """Puts a file's contents, or the names in a folder, on the disk."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        # Some network file systems cannot flush a folder, and a folder may be writable but not readable.
        if not (path.is_dir() and error.errno in (errno.EINVAL, errno.ENOTSUP, errno.EACCES)):
            raise


def move(source: Location, target: Location) -> None:
    """Moves a file within one disk or bucket. It takes over the permissions of a file that it replaces."""
    if not isinstance(source, Path):
        source.copy(target, force_overwrite_to_cloud=True)
        source.unlink()
        return
    assert isinstance(target, Path)
    _make_folders(target.parent)
    if target.is_file():
        old = target.stat()
        for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
            with suppress(OSError):  # only root may give a file away
                os.chown(source, owner, group)
        with suppress(PermissionError):  # a file system without modes
            shutil.copymode(target, source)
    source.replace(target)
    flush(target.parent)


@contextmanager
def adding_to(folder: Location) -> Iterator[Path]:
    """Yields a folder on this machine. What the block writes there joins `folder`, file by file."""
    if isinstance(folder, Path):
        _make_folders(folder)
        yield folder
        return
    with scratch_folder() as scratch:
        yield scratch
        upload(scratch, folder)


@contextmanager
def local_copy(folder: Location, wanted: Callable[[str], bool] = lambda name: True) -> Iterator[Path]:
    """Yields a folder on this machine that holds the wanted files. A local folder is yielded as it is.

    Unwanted files are left empty, because DeepSpeed looks for every worker's shard and reads only its own.
    """
    if isinstance(folder, Path):
        yield folder
        return
    with scratch_folder() as scratch:
        for name in files_under(folder):
            copy = inside(scratch, name)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.touch()
            if wanted(name):
                (folder / name).download_to(copy)
        yield scratch


def upload(source: Path, target: "S3Path") -> None:
    for name in files_under(source):
        (target / name).upload_from(source / name, force_overwrite_to_cloud=True)


def inside(folder: Path, name: str) -> Path:
    """Joins a name that came from another machine to `folder`, and refuses one that leads out of it."""
    if not (folder / name).resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{name}: points outside its folder")
    return folder / name


def files_under(folder: Location) -> list[str]:
    """The files below a folder, by their paths within it."""
    if not isinstance(folder, Path):
        return [key for key in folder.object_names() if key and not key.endswith("/")]
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def entries_under(folder: Location) -> Iterator[str]:
    """Everything below a folder that is not itself one. A link is listed, and not followed."""
    if not isinstance(folder, Path):
        yield from files_under(folder)
    elif folder.is_dir():
        for entry in sorted(folder.iterdir()):
            if entry.is_dir() and not entry.is_symlink():
                with suppress(FileNotFoundError):  # another writer's scratch folder
                    yield from (f"{entry.name}/{name}" for name in entries_under(entry))
            else:
                yield entry.name


def names_in(folder: Location) -> list[str]:
    return sorted(entry.name for entry in folder.iterdir()) if folder.is_dir() else []


def remove(path: Location) -> None:
    """Removes a file or a whole folder, if it is there."""
    if not isinstance(path, Path):
        path.remove()
    elif path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def remove_files(folder: Location, names: Iterable[str]) -> None:
    """Removes these files, and the folders below `folder` that they leave empty, unless one was made private."""
    for name in names:
        path = folder / name
        path.unlink(missing_ok=True)
        if isinstance(path, Path):
            with suppress(OSError):
                for above in path.parents[: name.count("/")]:
                    if above.parent.stat().st_mode & ~above.stat().st_mode & 0o077:
                        break  # it would come back as open as its parent
                    above.rmdir()


def _make_folders(path: Path) -> None:
    missing = [folder for folder in (path, *path.parents) if not folder.exists()]
    path.mkdir(parents=True, exist_ok=True)
    for folder in missing:
        flush(folder.parent)


def make_folder(path: Path, shown_as: Location | None = None) -> None:
    """Makes a folder and its parents, or refuses the place as bad input."""
    try:
        _make_folders(path)
    except OSError as error:
        raise InputError(f"{shown_as or path}: cannot write here: {error.strerror}") from None


@contextmanager
def for_a_while(folder: Location) -> Iterator[None]:
    """Makes a folder and its parents if it can, and afterwards removes those of them that are empty."""
    made = [path for path in (folder, *folder.parents) if not path.exists()] if isinstance(folder, Path) else []
    try:
        with suppress(OSError):  # whoever writes there says why
            for path in made[:1]:
                _make_folders(path)
        yield
    finally:
        for path in made:
            with suppress(OSError):
                path.rmdir()


def is_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def describe_os_error(error: OSError) -> str:
    cause = "the disk is full" if is_full(error) else error.strerror or str(error)
    return f"{error.filename}: {cause}" if error.filename else cause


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
        raise LaterFormat(f"{path}: has format {value['format']}, from a later release; upgrade raybias")
    return value
