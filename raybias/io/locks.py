"""Locks on an output, which hold between machines that share its file system."""

import fcntl
import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from raybias.io.storage import Location


class Locked(Exception):
    """Another command holds the lock."""


@contextmanager
def lock_for(place: Location, purpose: str, wait: bool = True) -> Iterator[None]:
    """Holds on this machine alone for S3, and where the folder above `place` cannot hold a locked file."""
    real = place.resolve()
    name = hashlib.sha256(os.fsencode(f"{purpose} {real}")).hexdigest()[:16]
    with ExitStack() as held:
        try:
            held.enter_context(
                FileLock(Path(tempfile.gettempdir(), f"raybias-{name}.lock"), mode=0o666).acquire(blocking=wait)
            )
        except Timeout:
            raise Locked from None
        if isinstance(real, Path):
            # Named for the place alone, since machines may mount its folder at different paths.
            own = hashlib.sha256(os.fsencode(real.name)).hexdigest()[:16]
            with suppress(OSError):
                held.enter_context(_locked_file(real.parent / f".{purpose}-lock-{own}.partial", wait))
        yield


@contextmanager
def _locked_file(path: Path, wait: bool) -> Iterator[None]:
    """Unlike filelock, this leaves nothing in the user's folder, and makes no folder."""
    while True:
        with path.open("ab") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB * (not wait))
            except BlockingIOError:
                raise Locked from None
            except OSError:  # a file system without locks
                path.unlink(missing_ok=True)
                raise
            if not (path.exists() and os.path.samestat(os.fstat(file.fileno()), path.stat())):
                continue  # its last holder has removed it meanwhile
            try:
                yield
            finally:
                with suppress(OSError):
                    path.unlink()
            return
