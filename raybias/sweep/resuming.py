"""Reads back the settings with which a sweep began, so that a resume does not depend on today's preset."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from raybias.corpus import store
from raybias.errors import InputError
from raybias.io.destinations import holds
from raybias.io.storage import Location, read_stored, resolved, typed_location
from raybias.results import layout
from raybias.sweep.folder import check_resumable, check_unchanged
from raybias.sweep.presets import override_settings
from raybias.sweep.settings import SweepSettings
from raybias.tasks.recipe_files import digest, path_of, read_source

# What the user's machine knows of a `--cluster` sweep's models. The head checks them.
MODELS_UNKNOWN: dict[str, Any] = {"model_revisions": {}, "model_files": {}}


def stored_record(out: Location, remote: bool) -> dict[str, Any]:
    """The sweep's manifest, or with `--cluster` the record that this machine keeps of it."""
    out = resolved(out)
    check_resumable(out, remote)
    return MODELS_UNKNOWN | read_stored(out / layout.REMOTE, layout.FORMAT) if remote else layout.read_manifest(out)


def resumed_settings(
    out: Location, record: Mapping[str, Any], preset: str | None, overrides: Sequence[str]
) -> SweepSettings:
    """The stored settings, with those that were typed. Refuses a typed one that would change a trial's result."""
    began_with = record.get("preset")  # the first release did not store it
    if preset and began_with and Path(preset).stem != Path(began_with).stem:
        raise InputError(f"{out}: cannot resume: the preset was {began_with} and is now {preset}; leave it out")
    stored = dict(record["settings"])
    copy = out / layout.CORPUS
    if stored["corpus"] and holds(copy, store.MANIFEST):
        original = typed_location(stored["corpus"])
        # It may be gone, or imported again, or its path may start from another folder.
        found = store.read_manifest(original)["fingerprint"] if holds(original, store.MANIFEST) else None
        if found != record["corpus"]["fingerprint"]:
            stored["corpus"] = str(copy)
    settings = override_settings(stored, overrides)
    # Left to the machines, these two are decided later, and compared then.
    undecided = {"resources.device": "auto", "resources.workers": None}
    now = settings.flat()
    now |= {key: stored[key] for key, value in undecided.items() if now[key] == value}
    check_unchanged(out, record, {**record, "settings": now})
    return settings


def trusted_recipe_files(out: Location, record: Mapping[str, Any]) -> dict[str, str]:
    """The text of each recipe file that a sweep names, read from the user's own, unchanged copy.

    A sweep's folder may come from someone else, so no code in it is run.
    """
    files = {}
    for place, stored_digest in record["recipe_files"].items():
        if isinstance(out, Path) and path_of(place).resolve().is_relative_to(out.resolve()):
            raise InputError(f"{place}: came with the sweep, and raybias runs no code from a sweep's folder")
        files[place] = read_source(place)
        if digest(files[place]) != stored_digest:
            raise InputError(f"{place}: has changed since the sweep began, so it is not the recipe that was scored")
    return files
