"""A sweep as the user typed it, and the command that resumes it."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from raybias.errors import InputError, RunError, Stopped
from raybias.io.storage import Location, describe_os_error
from raybias.reporting.mlflow_uri import command_line, without_secrets
from raybias.sweep.presets import default_preset, load_settings
from raybias.sweep.settings import SweepSettings


@dataclass(frozen=True)
class Request:
    preset: str | None  # None: the one that suits the machines
    overrides: tuple[str, ...] = ()
    out: Location | None = None
    resume: bool = False
    overwrite: bool = False
    cluster: Path | None = None
    concludes: bool = True  # False: the caller compares the trials, and no leaderboard or report does

    def __post_init__(self) -> None:
        if self.cluster and self.out and not isinstance(self.out, Path):
            raise InputError(
                f"--out: with --cluster it is the folder here for the results; {self.cluster} sets storage"
            )

    def choose(self, cluster_has_gpus: bool) -> tuple[str, SweepSettings]:
        preset = self.preset or default_preset(cluster_has_gpus)
        return preset, load_settings(preset, self.overrides)

    def resume_command(self, preset: str, out: Location) -> str:
        cluster = ["--cluster", str(self.cluster)] if self.cluster else []
        arguments = [*cluster, "--preset", preset, *self.overrides, "--resume", "--out", str(out)]
        if not sys.argv[0].endswith("tune_dar.py"):
            return command_line("sweep", *arguments)
        return shlex.join([sys.orig_argv[0], sys.argv[0], *map(without_secrets, arguments)])


@contextmanager
def saying_how_to_resume(command: str, started: Location) -> Iterator[None]:
    """Words what stops a sweep part-way. It can be resumed once the file `started` exists."""
    try:
        yield
    except (KeyboardInterrupt, Stopped, OSError) as error:
        stopped = describe_os_error(error) if isinstance(error, OSError) else str(error) or "interrupted"
        hint = f"\nTo continue: {command}" if _may_exist(started) else ""
        raise RunError(stopped + hint) from None


def _may_exist(path: Location) -> bool:
    try:
        return path.is_file()
    except OSError:
        return True
