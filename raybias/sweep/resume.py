"""Reads back the settings with which a sweep began, to continue it or to run it again."""

from collections.abc import Sequence
from pathlib import Path

from raybias.config.comparison import deciding_facts, first_difference
from raybias.config.presets import override_settings
from raybias.config.settings import SweepSettings
from raybias.corpus import store
from raybias.errors import InputError
from raybias.io.destinations import holds
from raybias.io.file_record import digest
from raybias.io.storage import Location, typed_location
from raybias.recipes.hooks.user_code import path_of, read_source
from raybias.reporting.mlflow.uri import command_line
from raybias.results import layout
from raybias.results.manifest import Definition, read_manifest, read_remote
from raybias.version import METHOD_VERSION


def stored_definition(out: Location) -> Definition:
    """The sweep's manifest, or with `--cluster` the record that this machine keeps of it."""
    return read_remote(out) or read_manifest(out)


def check_method(out: Location, stored: Definition, flags: Sequence[str] = ()) -> None:
    """Refuses to continue a sweep under another method. `flags` are for the command that runs it again."""
    if stored.method_version != METHOD_VERSION:
        again = command_line("sweep", *flags, "--preset", str(out), "--out", f"{layout.home_of(out)}-again")
        raise InputError(
            f"{out}: cannot resume: the version of the training method was {stored.method_version} and is now "
            f"{METHOD_VERSION}, so old and new trials could not be compared. `raybias report` and `raybias export` "
            f"still open it.\nTo run it again: {again}"
        )


def check_unchanged(out: Location, earlier: Definition, current: Definition) -> None:
    """Refuses to resume under other settings, or with another corpus or model."""
    if found := first_difference(deciding_facts(earlier), deciding_facts(current)):
        raise InputError(f"{out}: cannot resume: {found.what} was {found.one} and is now {found.other}")


def stored_settings(out: Location, stored: Definition, overrides: Sequence[str]) -> SweepSettings:
    """With those that were typed laid over them."""
    settings, copy = dict(stored.settings), out / layout.CORPUS
    if settings["corpus"] and holds(copy, store.MANIFEST):
        original = typed_location(settings["corpus"])
        # It may be gone, or imported again, or its path may start from another folder.
        found = store.read_manifest(original)["fingerprint"] if holds(original, store.MANIFEST) else None
        if found != stored.corpus["fingerprint"]:
            settings["corpus"] = str(copy)
    return override_settings(settings, overrides)


def resumed_settings(out: Location, stored: Definition, preset: str | None, overrides: Sequence[str]) -> SweepSettings:
    """Refuses a typed setting that would change a trial's result."""
    if preset and stored.preset and Path(preset).stem != Path(stored.preset).stem:
        raise InputError(f"{out}: cannot resume: the preset was {stored.preset} and is now {preset}; leave it out")
    settings = stored_settings(out, stored, overrides)
    # Left to the machines, these two are decided later, and compared then.
    undecided = {"resources.device": "auto", "resources.workers": None}
    now = settings.flat()
    now |= {key: stored.settings[key] for key, value in undecided.items() if now[key] == value}
    check_unchanged(out, stored, stored.model_copy(update={"settings": now}))
    return settings


def trusted_recipe_files(out: Location, stored: Definition) -> dict[str, str]:
    """The text of each recipe file that a sweep names, read from the user's own, unchanged copy.

    A sweep's folder may come from someone else, so no code in it is run.
    """
    files = {}
    for place, stored_digest in stored.recipe_files.items():
        if isinstance(out, Path) and path_of(place).resolve().is_relative_to(out.resolve()):
            raise InputError(f"{place}: came with the sweep, and raybias runs no code from a sweep's folder")
        files[place] = read_source(place)
        if digest(files[place]) != stored_digest:
            raise InputError(f"{place}: has changed since the sweep began, so it is not the recipe that was scored")
    return files
