"""Prints our own output. For the command line, also sends whatever libraries print to a log file."""

import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from rich.console import Console
from rich.table import Table

from raybias.io.storage import Location, write_bytes

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """A user's text with its control characters spelt out, so that it cannot drive the terminal."""
    return _CONTROL_CHARACTERS.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


class Terminal:
    """Prints to a file, by default `sys.stdout`, and redirects nothing."""

    def __init__(self, file: IO[str] | None = None) -> None:
        self.console = Console(file=file, markup=False, highlight=False, emoji=False, force_jupyter=False)
        self._unlogged: list[str] = []

    def say(self, text: str = "", style: str | None = None) -> None:
        self.console.print(printable(text), style=style, soft_wrap=True)

    def show(self, table: Table) -> None:
        """At its full width even in a narrow window: a squeezed table would cut digits off its numbers."""
        table.width = self.console.measure(table, options=self.console.options.update_width(10_000)).maximum
        self.console.print(table, crop=False)

    def log(self, text: str) -> None:
        """Keeps a detail, such as a traceback, for the log."""
        self._unlogged.append(f"{text}\n")

    @contextmanager
    def log_kept_at(self, path: Location) -> Iterator[None]:
        """Adds the log to this file when the block ends."""
        try:
            yield
        finally:
            _append(path, "".join(self._unlogged).encode(errors="replace"))
            self._unlogged.clear()


class QuietTerminal(Terminal):
    """The real terminal, while the process's own output goes to a log."""

    def __init__(self, file: IO[str], errors: IO[str], log: IO[bytes]) -> None:
        super().__init__(file)
        self.errors = Terminal(errors)
        self._log = log

    def log(self, text: str) -> None:
        with suppress(OSError):  # the log's disk is full
            os.write(2, f"{text}\n".encode(errors="replace"))

    @contextmanager
    def log_kept_at(self, path: Location) -> Iterator[None]:
        """Adds the log to this file, with what was printed before. S3 cannot append, so there it goes at the end."""
        if isinstance(path, Path):
            with path.open("ab") as file:
                _point_output_at(file.fileno(), file.fileno())
                file.write(self._logged())
        try:
            yield
        finally:
            if not isinstance(path, Path):
                _append(path, self._logged())

    def _logged(self) -> bytes:
        # Without moving the offset, which every process that writes here shares.
        return os.pread(self._log.fileno(), os.fstat(self._log.fileno()).st_size, 0)


@contextmanager
def quiet_terminal() -> Iterator[QuietTerminal]:
    """Redirects file descriptors, not `sys.stdout`, because much of the noise comes from C++."""
    encoding = sys.stdout.encoding
    with (
        os.fdopen(os.dup(1), "w", encoding=encoding, errors="replace") as output,
        os.fdopen(os.dup(2), "w", encoding=encoding, errors="replace") as errors,
        tempfile.TemporaryFile() as log,
    ):
        _point_output_at(log.fileno(), log.fileno())
        try:
            yield QuietTerminal(output, errors, log)
        finally:
            _point_output_at(output.fileno(), errors.fileno())


def _append(path: Location, content: bytes) -> None:
    with suppress(OSError):  # a full disk may be why the log ends
        write_bytes(path, (path.read_bytes() if path.is_file() else b"") + content)


def _point_output_at(output: int, errors: int) -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):  # the log's disk is full
            stream.flush()
    os.dup2(output, 1)
    os.dup2(errors, 2)
