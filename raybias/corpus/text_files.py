"""Reads a text file as people save it: UTF-8, UTF-16 or Windows-1252, plain or gzipped."""

import codecs
import gzip
import json
import zlib
from pathlib import Path

from raybias.errors import InputError

MAX_FILE_BYTES = 2 * 1024**3


def read_text(path: Path) -> str:
    return _decode(path, _read_bytes(path))


def _read_bytes(path: Path) -> bytes:
    too_large = InputError(f"{path}: is larger than the limit of {MAX_FILE_BYTES // 1024**3} GiB a file")
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise too_large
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
        raise too_large
    return data


def _decode(path: Path, data: bytes) -> str:
    encoding = json.detect_encoding(data)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        # With no valid multi-byte character anywhere, the file is Windows-1252 and not damaged UTF-8.
        if encoding == "utf-8" and data.decode(errors="ignore").isascii():
            try:
                return data.decode("cp1252")
            except UnicodeDecodeError:
                pass
        skipped = len(codecs.BOM_UTF8) if encoding == "utf-8-sig" else 0
        line = data[: error.start + skipped].count(b"\n") + 1
        raise InputError(f"{path}:{line}: is not valid {encoding.upper()}; save the file as UTF-8") from None
