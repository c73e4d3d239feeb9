"""Reads a file as people save it: with a byte order mark or without, with any line ends, plain or gzipped."""

import gzip
import io
import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from raybias.errors import InputError, one_line

MAX_FILE_BYTES = 2 * 1024**3


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_text(path: Path, encoding: str | None = None) -> str:
    return decoded(read_bytes(path), str(path), encoding)


def decoded(data: bytes, name: str, encoding: str | None) -> str:
    """Text in the encoding that its byte order mark names, else in `encoding`, else in UTF-8. Nothing is guessed."""
    marked = json.detect_encoding(data)
    encoding = encoding if encoding and marked == "utf-8" else marked
    try:
        text = data.decode(encoding).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise InputError(
            f"{name}:{line}: is not valid {encoding.upper().removesuffix('-SIG')}; save the file as UTF-8, "
            "or give its encoding to `raybias corpus import`, as in --encoding cp1252"
        ) from None
    if (null := text.find("\0")) >= 0:
        raise InputError(f"{name}:{text.count(chr(10), 0, null) + 1}: holds a zero byte, so it is not a text file")
    return text


def check_encoding(encoding: str | None) -> None:
    try:
        "a".encode(encoding or "utf-8")
    except (LookupError, ValueError):
        raise InputError(f"--encoding {encoding}: expected a name such as cp1252, cp1250, gbk or shift_jis") from None


def open_archive(path: Path) -> io.BytesIO:
    """A zip file, as Office files and books are, once its unpacked size is known to be within the limit."""
    file = io.BytesIO(read_bytes(path))
    if sum(entry.file_size for entry in zipfile.ZipFile(file).infolist()) > MAX_FILE_BYTES:
        raise too_large(path)
    return file


@contextmanager
def reading(source: Path | str, kind: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # each library raises its own types for a damaged or locked file
        raise InputError(f"{source}: cannot be read as {kind}: {one_line(error)}") from None


def too_large(path: Path) -> InputError:
    return InputError(f"{path}: is larger than the limit of {MAX_FILE_BYTES // 1024**3} GiB a file")


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise too_large(path)
        data = path.read_bytes()
        if data.startswith(b"\x1f\x8b"):
            with gzip.open(path) as file:
                data = file.read(MAX_FILE_BYTES + 1)
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except IsADirectoryError:
        raise InputError(f"{path}: is a folder; name a file") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: cannot be read: {error}") from None
    if len(data) > MAX_FILE_BYTES:
        raise too_large(path)
    return data
