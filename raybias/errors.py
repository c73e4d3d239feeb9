"""The errors that reach the user as one message, without a traceback."""

from collections.abc import Callable, Sequence


class InputError(Exception):
    """A file, setting or model that cannot be used. The command exits with status 2."""


class Unreachable(InputError):
    """The hub, or a model's disk, does not answer now. To a trial that is under way, that is worth a restart."""


class LaterFormat(InputError):
    """A later release of raybias wrote the file."""


class RunError(Exception):
    """Work that started on good input and failed. The command exits with status 1."""


class Stopped(RunError):
    """The whole sweep stops, and can be resumed."""


class StorageError(Stopped):
    """The output folder is full or out of reach. Every trial would meet the same, so the sweep stops."""


class Terminated(KeyboardInterrupt):
    """A signal that leaves running trials so many seconds to save."""

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self.seconds = seconds


def one_line(error: BaseException) -> str:
    """The type and first line of a library's error, to quote inside one of ours."""
    lines = str(error).strip().splitlines()
    return f"{type(error).__name__}: {lines[0]}" if lines else type(error).__name__


def first_few(items: Sequence[str]) -> str:
    """The start of a list, for a message."""
    return ", ".join(items[:10]) + ", ..." * (len(items) > 10)


def damage_of(read: Callable[[], object]) -> str | None:
    """Why a stored file cannot be read, if it cannot. One from a later release is not damaged, and raises."""
    try:
        read()
    except LaterFormat:
        raise
    except InputError as error:
        return str(error)
    return None
