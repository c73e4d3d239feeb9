"""Reads a file as people save it: with a byte order mark or without, with any line ends, plain or gzipped."""

import gzip
import io
import json
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from raybias.errors import InputError, one_line

MAX_FILE_BYTES = 2 * 1024**3
MAX_LINE_CHARACTERS = 1_000_000


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_text(path: Path, encoding: str | None = None) -> str:
    """`encoding` is the value of the command's `--encoding`, and None if it has no such option."""
    return decoded(read_bytes(path), str(path), encoding)


def read_start(path: Path, encoding: str | None = None) -> str:
    """Enough to tell what kind of file it is, however large."""
    with _opened(path) as file:
        data = file.read(40_000)
    return data.decode(_encoding_of(data, encoding), errors="replace")


def decoded(data: bytes, name: str, encoding: str | None, declared: str | None = None) -> str:
    """Text in the encoding that the file names, else in `encoding`, else in UTF-8. Nothing is guessed."""
    used = _encoding_of(data, declared or encoding)
    try:
        text = data.decode(used).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        option = ", or name its encoding, as in --encoding cp1252" * (used == encoding and not declared)
        raise InputError(
            f"{name}:{line}: is not valid {used.upper().removesuffix('-SIG')}; save the file as UTF-8{option}"
        ) from None
    if (null := text.find("\0")) >= 0:
        raise InputError(f"{name}:{text.count(chr(10), 0, null) + 1}: holds a zero byte, so it is not a text file")
    return text


def _encoding_of(data: bytes, unmarked: str | None) -> str:
    marked = json.detect_encoding(data)
    return unmarked if unmarked and marked == "utf-8" else marked


def checked_encoding(option: str | None) -> str:
    try:
        "a".encode(encoding := option or "utf-8")
    except (LookupError, ValueError):
        raise InputError(f"--encoding {option}: expected a name such as cp1252, cp1250, gbk or shift_jis") from None
    return encoding


def plain(value: Any) -> Any:
    """Text that looks the same must be the same, or a right answer would fail to match."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value).replace("\u00a0", " ").replace("\r\n", "\n").replace("\r", "\n")
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, list) else value


@contextmanager
def reading(source: Path | str, kind: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # each library raises its own types for a damaged or locked file
        raise InputError(f"{source}: cannot be read as {kind}: {one_line(error)}") from None


def check_length(where: str, characters: int) -> None:
    if characters > MAX_LINE_CHARACTERS:
        raise InputError(f"{where}: the line is longer than the limit of {MAX_LINE_CHARACTERS:,} characters")


def check_size(path: Path, size: int, limit: int | None = None) -> None:
    if size > (limit := limit or MAX_FILE_BYTES):
        shown = f"{limit // 1024**3} GiB" if limit >= 1024**3 else f"{limit // 1024**2} MiB"
        raise InputError(f"{path}: is larger than the limit of {shown} for such a file, unpacked; split it")


def check_file_size(path: Path, limit: int | None = None) -> None:
    """As stored and as unpacked, without holding it in memory."""
    with _opened(path) as file:
        check_size(path, path.stat().st_size, limit)
        is_zip = file.peek(2).startswith(b"PK")
        if isinstance(file, gzip.GzipFile):  # its trailer has the size only modulo 4 GiB
            check_size(path, file.seek((limit or MAX_FILE_BYTES) + 1), limit)
        with suppress(zipfile.BadZipFile):  # its reader names the damage
            check_size(path, sum(part.file_size for part in zipfile.ZipFile(file).infolist()) if is_zip else 0, limit)


def read_bytes(path: Path) -> bytes:
    if path.is_file():  # a pipe can be read only once
        check_file_size(path)
    with _opened(path) as file:
        data = file.read() if path.is_file() else file.read(MAX_FILE_BYTES + 1)
    check_size(path, len(data))
    return data


def open_archive(path: Path) -> io.BytesIO:
    return io.BytesIO(read_bytes(path))


@contextmanager
def _opened(path: Path) -> Iterator[io.BufferedReader | gzip.GzipFile]:
    try:
        with path.open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except IsADirectoryError:
        raise InputError(f"{path}: is a folder; name a file") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: cannot be read: {error}") from None
