"""Reads back the settings with which a sweep began, to continue it, to grow it or to run it again."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from raybias.config.comparison import deciding_facts, first_difference
from raybias.config.entries import SPACE, START_WITH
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
from raybias.scoring.predictions import rule_of, under_rule
from raybias.sweep.planning.plan import named_recipe_files
from raybias.sweep.planning.search import DEFAULT_TRIALS
from raybias.version import METHOD_VERSION

D = TypeVar("D", bound=Definition)
_COUNTS = ("search.trials", "search.seeds", "search.finalists", "search.reruns")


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
    """Refuses to resume under other settings, or with another corpus or model. The search may have grown."""
    before, now = deciding_facts(earlier), deciding_facts(current)
    grown = [key for key in before if key.startswith("search.") and _holds_earlier(key, before[key], now[key])]
    grown += ["search.reruns"] * (not before["search.finalists"])
    # A further starting point may bring a model or a recipe's file of its own.
    if found := first_difference(before, {key: (before if key in grown else now).get(key) for key in before}):
        hint = "; a sweep can only grow" * (found.what in (*_COUNTS, SPACE))
        raise InputError(f"{out}: cannot resume: {found.what} was {found.one} and is now {found.other}{hint}")


def _holds_earlier(key: str, before: Any, now: Any) -> bool:
    """Whether everything that ran under the earlier value still belongs to the sweep."""
    if key in _COUNTS:
        return now is None or now >= (before or 0)
    if key == START_WITH:
        return all(point in now for point in before)
    if key == SPACE:
        return before.keys() == now.keys() and all(_covers(now[name], before[name]) for name in before)
    return key == "search.confirm"


def _covers(wider: Any, dimension: Any) -> bool:
    if isinstance(wider, dict) and isinstance(dimension, dict):
        return wider["low"] <= dimension["low"] and wider["high"] >= dimension["high"]
    return isinstance(wider, list) and isinstance(dimension, list) and all(value in wider for value in dimension)


def record_growth(out: Location, current: Definition, model_folders: Mapping[str, list[str]]) -> None:
    """From now on, a plain resume continues the sweep at its new size."""
    if has_grown(earlier := read_manifest(out), current):
        folders = {**model_folders, **earlier.model_folders}
        with_growth(earlier, current).model_copy(update={"model_folders": folders}).save(out)


def has_grown(earlier: Definition, current: Definition) -> bool:
    return deciding_facts(with_growth(earlier, current)) != deciding_facts(earlier)


def with_growth(earlier: D, current: Definition) -> D:
    search = {key: current.settings[key] for key in (*_COUNTS, START_WITH, SPACE, "search.confirm")}
    named = ("model_revisions", "model_files", "recipe_files")
    files = {name: getattr(current, name) | getattr(earlier, name) for name in named}
    return earlier.model_copy(update={"settings": earlier.settings | search, **files})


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
    """Refuses a typed setting that would change a trial's result. Typed starting points join the stored ones."""
    if preset and stored.preset and Path(preset).stem != Path(stored.preset).stem:
        raise InputError(f"{out}: cannot resume: the preset was {stored.preset} and is now {preset}; leave it out")
    settings = _with_stored_starts(stored_settings(out, stored, overrides), stored)
    if settings.search.method != "grid":
        before, now = (
            trials or DEFAULT_TRIALS for trials in (stored.settings["search.trials"], settings.search.trials)
        )
        if now < before:
            raise InputError(
                f"{out}: cannot resume: search.trials was {before} and is now {now}; a sweep can only grow"
            )
    # Left to the machines, these two are decided later, and compared then.
    undecided = {"resources.device": "auto", "resources.workers": None}
    values = settings.flat()
    values |= {key: stored.settings[key] for key, value in undecided.items() if values[key] == value}
    # So is the rule of an objective such as `exact_later`, which is left to the corpus.
    objective = stored.settings["search.objective"]
    if under_rule(settings.search.objective, rule_of(objective)) == objective:
        values["search.objective"] = objective
    check_unchanged(out, stored, stored.model_copy(update={"settings": values}))
    return settings


def _with_stored_starts(settings: SweepSettings, stored: Definition) -> SweepSettings:
    """`search.trials` rises where it would cut a new starting point off."""
    earlier, search = stored.settings[START_WITH], settings.search
    starts = earlier + [point for point in search.start_with if point not in earlier]
    real_text = not stored.corpus.get("synthetic", not settings.corpus)
    planned = settings.spec.baselines(real_text) * search.baselines + starts
    needed = len(set(map(settings.identity, planned))) if starts != earlier and search.method != "grid" else 0
    trials = needed if needed > (search.trials or DEFAULT_TRIALS) else search.trials
    return settings.with_params({START_WITH: starts, "search.trials": trials})


def grown_recipe_files(out: Location, stored: Definition, settings: SweepSettings) -> dict[str, str]:
    """The sweep's trusted recipe files, and those that only the newly typed settings name."""
    known = named_recipe_files(override_settings(stored.settings, ()))
    new = {place: read_source(place) for place in named_recipe_files(settings) if place not in known}
    return trusted_recipe_files(out, stored) | new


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
