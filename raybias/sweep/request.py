"""A sweep as the user asked for it, the settings and folder that follow, and the command that resumes it."""

import shlex
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from raybias.config.preset_names import preset_names
from raybias.config.presets import NO_PRESET, default_preset, load_settings
from raybias.config.settings import SweepSettings
from raybias.errors import InputError, RunError, Stopped
from raybias.io.storage import Location, describe_os_error, resolved, typed_location
from raybias.reporting.mlflow.uri import command_line, without_secrets
from raybias.results import layout
from raybias.sweep.folder import check_resumable, claimed_folder, holds_a_sweep, latest_folder, newest_sweep_in
from raybias.sweep.resume import (
    check_method,
    grown_recipe_files,
    resumed_settings,
    stored_definition,
    stored_settings,
)


@dataclass(frozen=True)
class ClaimedSweep:
    """A sweep whose settings are decided and whose folder is claimed."""

    preset: str  # its name, for the user to read
    settings: SweepSettings
    out: Location  # where it works; see `claimed_folder`
    resume: bool = False
    recipe_files: Mapping[str, str] | None = None  # their text, if it has been read already
    concludes: bool = True
    shows_results: bool = True

    def headline(self, machines: object) -> str:
        preset = f"preset {self.preset}, " if self.preset != NO_PRESET else ""
        return f"raybias: {preset}model {self.settings.model}, {machines}"


@dataclass(frozen=True)
class Request:
    preset: str | None  # a name, a file or an earlier sweep's folder; None: the one that suits the machines
    overrides: tuple[str, ...] = ()  # each `key=value`
    out: Location | None = None
    resume: bool = False
    overwrite: bool = False
    cluster: str | Path | None = None  # a file for `ray up`, or a dashboard's address
    concludes: bool = True  # False: the caller compares the trials, so no leaderboard, report or model is made
    shows_results: bool = True  # False: they are made, but the caller prints its own summary
    seconds_spent: float = 0.0  # by the command, before it asked for this sweep

    def __post_init__(self) -> None:
        if self.resume and self.overwrite:
            raise InputError("--resume and --overwrite contradict each other")
        if self.cluster and self.out and not isinstance(self.out, Path):
            raise InputError(
                f"--out: with --cluster it is the folder here for the results; {self.cluster} sets storage"
            )
        if self.preset is not None and not (self._names_a_stored_sweep or self._sweep_to_repeat):
            load_settings(self.preset, self.overrides)  # refuses a mistake before any machine is asked

    @property
    def depends_on_machines(self) -> bool:
        return self.preset is None and not self._names_a_stored_sweep

    @property
    def _names_a_stored_sweep(self) -> bool:
        return self.resume and self.out is not None

    @property
    def _sweep_to_repeat(self) -> Location | None:
        place = typed_location(self.preset) if self.preset and self.preset not in preset_names() else None
        return place if place and holds_a_sweep(place) else None

    @property
    def flags(self) -> list[str]:
        """Those that any further command on this sweep needs."""
        return ["--cluster", str(self.cluster)] if self.cluster else []

    @contextmanager
    def claimed(self, cluster_has_gpus: bool) -> Iterator[ClaimedSweep]:
        """Decides the settings, and holds the output folder for as long as the block runs."""
        preset = default_preset(cluster_has_gpus) if self.preset is None else self.preset
        out, remote, recipe_files = self.out, bool(self.cluster), None
        if self.resume:
            out = out or latest_folder(load_settings(preset, self.overrides).name, remote)
            check_resumable(begun := newest_sweep_in(resolved(out)), remote)
            stored = stored_definition(begun)
            if not remote:  # one that is still running on its cluster may be followed to its end
                check_method(begun, stored)
            # A sweep that repeats another has taken over the name of its preset.
            named = stored_definition(earlier).preset if (earlier := self._sweep_to_repeat) else self.preset
            settings = resumed_settings(begun, stored, named, self.overrides)
            preset, recipe_files = (
                stored.preset or NO_PRESET,
                grown_recipe_files(layout.home_of(begun), stored, settings),
            )
        elif earlier := self._sweep_to_repeat:
            stored = stored_definition(earlier)
            settings, preset = stored_settings(earlier, stored, self.overrides), stored.preset or NO_PRESET
            recipe_files = grown_recipe_files(earlier, stored, settings)
        else:
            settings = load_settings(preset, self.overrides)
        with claimed_folder(settings, out, resume=self.resume, overwrite=self.overwrite, remote=remote) as out:
            yield ClaimedSweep(preset, settings, out, self.resume, recipe_files, self.concludes, self.shows_results)

    def resume_command(self, out: Location) -> str:
        """The folder has the settings. Only those that were typed for a resume are repeated, and no password."""
        typed = [one for one in self.overrides if self.resume and one == without_secrets(one)]
        arguments = [*self.flags, *typed, "--resume", "--out", str(layout.home_of(out))]
        if sys.argv[0].endswith("tune_dar.py"):
            return shlex.join([sys.orig_argv[0], sys.argv[0], *arguments])
        return f"{command_line('sweep')} {shlex.join(arguments)}"


@contextmanager
def saying_how_to_resume(command: str, started: Location) -> Iterator[None]:
    """Turns whatever stops a sweep part-way into one message. It can be resumed once the file `started` exists."""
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
