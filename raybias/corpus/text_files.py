"""Reads a file as people save it: UTF-8, UTF-16 or Windows-1252, with any line ends, plain or gzipped."""

import codecs
import gzip
import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from raybias.errors import InputError, one_line

MAX_FILE_BYTES = 2 * 1024**3


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_text(path: Path) -> str:
    text = _decode(path, read_bytes(path)).replace("\r\n", "\n").replace("\r", "\n")
    if (null := text.find("\0")) >= 0:
        raise InputError(f"{path}:{text.count(chr(10), 0, null) + 1}: holds a zero byte, so it is not a text file")
    return text


def open_archive(path: Path) -> io.BytesIO:
    """An Office file, once its unpacked size is known to be within the limit."""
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


def _decode(path: Path, data: bytes) -> str:
    encoding = json.detect_encoding(data)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        # With no valid multi-byte character anywhere, the file is Windows-1252 and not damaged UTF-8.
        if encoding == "utf-8" and data.decode(errors="ignore").isascii():
            # Russian or Chinese in an old encoding would decode too, into words of nothing but accented letters.
            with suppress(UnicodeDecodeError):
                if not re.search(rb"[\xc0-\xff]{5}", data):
                    return data.decode("cp1252")
        skipped = len(codecs.BOM_UTF8) if encoding == "utf-8-sig" else 0
        line = data[: error.start + skipped].count(b"\n") + 1
        raise InputError(f"{path}:{line}: is not valid {encoding.upper()}; save the file as UTF-8") from None
