"""Lines of JSON between the user's machine and the head, marked so that a login shell's chatter is skipped."""

import base64
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from raybias.errors import InputError
from raybias.io.storage import Location, inside, write_bytes

Message = dict[str, Any]
AGENT = "raybias.ray_backend.remote.agent"  # the module that answers on the head
_MARK = b"raybias> "


def encode(message: Message) -> bytes:
    return b"\n" + _MARK + json.dumps(message).encode() + b"\n"


def decode(lines: Iterable[bytes]) -> Iterator[Message]:
    """Drops a last line that a broken connection cut short."""
    return (json.loads(line[len(_MARK) :]) for line in lines if line.startswith(_MARK) and line.endswith(b"\n"))


def answers_in(lines: Iterable[bytes]) -> Iterator[Message]:
    for message in decode(lines):
        if "refused" in message:
            raise InputError(message["refused"])
        yield message


def file_messages(folder: Location, names: Iterable[str]) -> Iterator[Message]:
    return ({"file": name, "content": base64.b64encode((folder / name).read_bytes()).decode()} for name in names)


def save_file(message: Message, folder: Path) -> None:
    write_bytes(inside(folder, message["file"]), base64.b64decode(message["content"]))
