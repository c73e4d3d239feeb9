"""The cache of what models wrote. It holds users' text, so only its owner may read it."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from raybias.errors import LaterFormat
from raybias.io.damaged_files import set_aside
from raybias.io.storage import make_folder, new_file

FORMAT = 1


def default_cache() -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "raybias")
    if folder.is_dir():  # an earlier release left it open to others
        make_private(folder)
    return folder


def make_private(path: Path) -> None:
    """Closes a file, or a folder and so all that it holds, to everyone else."""
    if path.stat().st_uid == os.getuid() and (mode := path.stat().st_mode) & 0o077:
        with suppress(PermissionError):  # a file system without modes
            path.chmod(mode & 0o700)


def make_cache_folder(folder: Path) -> None:
    """With its parents. A folder of the user's choice that is there already keeps its permissions."""
    missing = [path for path in (folder, *folder.parents) if not path.exists()]
    make_folder(folder)
    for path in missing:
        make_private(path)


def read_entry(path: Path) -> Any:
    """None if there is none. A damaged entry is set aside, so that it is written again."""
    if not path.is_file():
        return None
    try:
        stored = json.loads(path.read_bytes())
        if isinstance(stored, list):  # from before entries had a format number
            return stored
        if stored["format"] > FORMAT:
            raise LaterFormat(f"{path}: has format {stored['format']}, from a later release; upgrade raybias")
        return stored["value"]
    except (ValueError, KeyError, TypeError):
        set_aside(path)
        return None


def write_entry(path: Path, value: Any) -> None:
    make_cache_folder(path.parent)
    with new_file(path) as scratch:
        scratch.touch(0o600)
        scratch.write_text(json.dumps({"format": FORMAT, "value": value}))
