"""Builds a sweep's settings from a preset and `key=value` overrides, and words what is wrong with them."""

import difflib
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from raybias.config.entries import SPACE, START_WITH, Entry, from_argument, from_file
from raybias.config.preset_names import OTHER_MODELS, PRESET_FOLDER, preset_names
from raybias.config.settings import (
    Range,
    SweepSettings,
    as_type,
    default_settings,
    is_group,
    key_types,
    serves,
    varies_by_trial,
)
from raybias.errors import InputError
from raybias.io.storage import typed_path
from raybias.strict import first_problem
from raybias.tasks.registry import TASKS
from raybias.tasks.settings import Params
from raybias.tasks.spec import TaskSpec

NO_PRESET = ""  # every setting starts at its default
CUT_VOCABULARY = "encoding.cut_vocabulary"
ONE_TRIAL = (  # the overrides that leave a preset no search
    *("search.baselines=false", "search.space={}", "search.start_with=[{}]"),
    *("search.trials=1", "search.finalists=0", "search.seeds=1"),
)


def default_preset(cluster_has_gpus: bool) -> str:
    return "gpu" if cluster_has_gpus else "laptop"


def load_settings(preset: str, overrides: Sequence[str] = ()) -> SweepSettings:
    path = _find(preset, Path()) if preset else Path("sweep")
    typed = [entry for argument in overrides for entry in from_argument(argument)]
    layers = _with_tuning_that_holds([*(_layers(path, ()) if preset else []), typed])
    task = next((entry.value for layer in layers[::-1] for entry in layer[::-1] if entry.key == "task"), "recall")
    spec = TASKS.get(str(task), TASKS["recall"])  # an unknown one is refused with the other settings
    entries = {f"{SPACE}.{key}": Entry(f"{SPACE}.{key}", value, preset) for key, value in spec.default_space.items()}
    for layer in layers:
        _apply(layer, entries, spec)
    own_name = any(entry.key == "name" for layer in layers[-2:] for entry in layer)
    if not own_name:
        entries["name"] = Entry("name", re.sub(r"^\W|[^\w.+-]", "_", path.stem), preset)
    unused = next((entry for entry in layers[-1] if entry.key.startswith("synthlang.")), None)
    if unused and "corpus" in entries and entries["corpus"].value:
        raise InputError(f"{unused.where}: has no effect, because corpus= replaces the generated corpus")
    settings = _validate(entries, preset or "settings", spec)
    _check_task(settings, entries, layers[-1])
    _check_length(settings, entries, layers)
    _check_search(settings, entries)
    return settings


def override_settings(stored: Params, overrides: Sequence[str]) -> SweepSettings:
    """Lays `key=value` overrides over the flat settings that a sweep stored."""
    where = "the stored settings"
    values = {key: value for key, value in stored.items() if key != SPACE}
    values |= {f"{SPACE}.{key}": dimension for key, dimension in stored[SPACE].items()}
    entries = {key: Entry(key, value, where) for key, value in values.items()}
    _apply(
        typed := [entry for argument in overrides for entry in from_argument(argument)], entries, TASKS[stored["task"]]
    )
    settings = _validate(entries, where, TASKS[stored["task"]])
    _check_search(settings, entries, {entry.key for entry in typed})
    return settings


def _find(preset: str, beside: Path) -> Path:
    if preset in preset_names():
        return PRESET_FOLDER / f"{preset}.yaml"
    path = beside / typed_path(preset)
    if path.is_file():
        return path
    raise InputError(f"{path}: no such preset or file; the presets are {', '.join(preset_names())}")


def _entries(path: Path) -> list[Entry]:
    if path.parent == PRESET_FOLDER and path.stem in OTHER_MODELS:
        parent, model = OTHER_MODELS[path.stem]
        return [Entry("extends", parent, path.stem), Entry("model", model, path.stem)]
    return from_file(path)


def _layers(path: Path, extended_by: tuple[Path, ...]) -> list[list[Entry]]:
    entries = _entries(path)
    own = [entry for entry in entries if entry.key != "extends"]
    for entry in entries:
        if entry.key == "extends":
            try:
                parent = _find(str(entry.value), path.parent)
            except InputError as error:
                raise InputError(f"{entry.where}: extends {error}") from None
            chain = (*extended_by, path.resolve())
            if parent.resolve() in chain:
                raise InputError(f"{entry.where}: extends {entry.value}, which leads back to this file")
            return [*_layers(parent, chain), own]
    return [own]


def _with_tuning_that_holds(layers: list[list[Entry]]) -> list[list[Entry]]:
    """A file's `tuned` settings replace its others, unless a later layer names another model or a ZeRO stage."""
    kept, model = [], None
    for number, layer in enumerate(layers):
        model = next((entry.value for entry in layer if entry.key == "model"), model)
        later = [(entry.key, entry.value) for other in layers[number + 1 :] for entry in other]
        holds = not any(_undoes_tuning(key, value, model) for key, value in later)
        kept.append(
            list(
                {
                    entry.key: entry for entry in sorted(layer, key=lambda e: e.tuned) if holds or not entry.tuned
                }.values()
            )
        )
    return kept


def _undoes_tuning(key: str, value: Any, model: str | None) -> bool:
    if key == START_WITH and _is_list_of_maps(value):
        return any(_undoes_tuning(name, one, model) for start in value for name, one in start.items())
    if key.startswith(f"{SPACE}."):
        return any(
            _undoes_tuning(key.removeprefix(f"{SPACE}."), one, model)
            for one in (value if isinstance(value, list) else [value])
        )
    others = {"model": (model,), "training.zero_stage": (0, None), "training.optimizer": ("muon",)}
    return key in others and value not in others[key]


def _apply(layer: list[Entry], entries: dict[str, Entry], spec: TaskSpec) -> None:
    """Lays one file, or the command line, over what came before."""
    # A cut vocabulary suits the model that it was chosen for. Another would become useless outside its corpus.
    if "model" in entries and any(e.key == "model" and e.value != entries["model"].value for e in layer):
        entries.pop(CUT_VOCABULARY, None)
    # Giving a searched setting a value fixes it. Otherwise the search would silently replace that value.
    for entry in layer:
        _stop_searching(entry.key, entries)
        if entry.key.removeprefix(f"{SPACE}.") in _length_keys() and entry.value is not None:
            _replace_length(entry, entries)
        if switch := _switched_off_by(entry, entries):
            for key in filter(lambda key: spec.switch_of(key) == switch, key_types()):
                _stop_searching(key, entries)
    for entry in layer:
        key = entry.key
        if key in (SPACE, "synthlang") and entry.value in ({}, None):
            for inner in [inner for inner in entries if inner.startswith(f"{key}.")]:
                del entries[inner]
            if key == "synthlang":
                entries[key] = entry
        elif key.startswith(f"{SPACE}."):
            _check_searchable(key.removeprefix(f"{SPACE}."), entry.where)
            entries[key] = entry
            if entry.value is None:
                del entries[key]
        else:
            _check_known(key, entry.where)
            entries.pop(key.split(".")[0], None)
            entries[key] = entry


def _replace_length(entry: Entry, entries: dict[str, Entry]) -> None:
    """Baselines and starting points are not drawn from the space, so a searched length needs a value for them.

    They keep the earlier length if the same setting gave it, and otherwise get the space's last choice or its top.
    """
    steps, *budgets = _length_keys()
    key = entry.key.removeprefix(f"{SPACE}.")
    searched = key != entry.key
    earlier = next((own for own in budgets if own in entries and entries[own].value is not None), steps)
    if searched and key == earlier and key in entries:
        return
    for own in budgets:
        entries.pop(own, None)
    match entry.value:
        case [_, *_] as choices if searched:
            entries[key] = Entry(key, next(filter(None, reversed(choices)), None), entry.where)
        case {"high": float() as high} if searched:
            entries[key] = Entry(key, as_type(key_types()[key], high), entry.where)


def _stop_searching(key: str, entries: dict[str, Entry]) -> None:
    entries.pop(f"{SPACE}.{key}", None)
    if (starts := entries.get(START_WITH)) and _is_list_of_maps(starts.value):
        kept = [{k: v for k, v in start.items() if k != key} for start in starts.value]
        entries[START_WITH] = Entry(START_WITH, kept, starts.where)


def _switched_off_by(entry: Entry, entries: dict[str, Entry]) -> str | None:
    """The key that this entry leaves false in every sampled trial, if any."""
    key = entry.key.removeprefix(f"{SPACE}.")
    if key == entry.key:
        return key if entry.value is False else None
    fixed_on = key in entries and entries[key].value is True
    return key if entry.value == [False] or (entry.value is None and not fixed_on) else None


def _is_list_of_maps(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def _check_known(key: str, where: str) -> None:
    if is_group(key) or key == SPACE:
        raise InputError(f"{where}: {key} is a group of settings, and takes no value of its own")
    if key not in key_types() and not any(spec.is_users_key(key) for spec in TASKS.values()):
        raise InputError(f"{where}: unknown setting {key}; the nearest is {_nearest(key, key_types())}")


def _check_searchable(key: str, where: str) -> None:
    _check_known(key, where)
    if not varies_by_trial(key):
        raise InputError(f"{where}: {key} cannot be searched; all trials share the corpus and the machines")


def _nearest(key: str, known: Iterable[str]) -> str:
    def likeness(candidate: str) -> float:
        typed, leaf = key.split(".")[-1], candidate.split(".")[-1]
        pairs = ((key, candidate), (typed, leaf))
        return ((typed, leaf) == ("lr", "learning_rate")) + sum(
            difflib.SequenceMatcher(None, *pair).ratio() for pair in pairs
        )

    return max(known, key=likeness)


def _validate(entries: dict[str, Entry], preset: str, spec: TaskSpec) -> SweepSettings:
    tree: dict[str, Any] = {"search": {"space": {}}}
    users = {key: entry for key, entry in entries.items() if any(s.is_users_key(key) for s in TASKS.values())}
    for key, entry in entries.items():
        if key in users:
            continue
        *groups, leaf = key.split(".", 2)
        branch = tree
        for group in groups:
            branch = branch.setdefault(group, {})
        branch[leaf] = entry.value
    try:
        settings = SweepSettings.model_validate(tree)
    except ValidationError as error:
        key, problem = first_problem(error)
        at_fault = [e for k, e in entries.items() if f"{key}.".startswith(f"{k}.")]
        if at_fault:
            key = at_fault[0].key
        raise InputError(f"{at_fault[0].where if at_fault else preset}: {key}: {problem}") from None
    for key, entry in users.items():
        if needs := spec.lacking(key, settings.flat()):
            raise InputError(f"{entry.where}: {key} has no effect without {needs}")
    return settings.with_params({key: entry.value for key, entry in users.items() if spec.is_users_key(key)})


def _check_task(settings: SweepSettings, entries: dict[str, Entry], typed: list[Entry]) -> None:
    search = settings.search
    started = [Entry(*item, entries[START_WITH].where) for start in search.start_with for item in start.items()]
    for entry in [*entries.values(), *started]:
        if not serves(key := entry.key.removeprefix(f"{SPACE}."), settings.task):
            raise InputError(f"{entry.where}: {key} has no effect with task={settings.task}")
    for key, problem in settings.spec.mistakes(settings, with_baselines=search.baselines):
        raise InputError(f"{entries[key].where if key in entries else 'settings'}: {problem}")
    if settings.export and not settings.keep_checkpoints:
        raise InputError(f"{entries['keep_checkpoints'].where}: leaves no model to export; set export=false too")
    for entry in typed:
        if entry.key == "search.reruns" and not search.finalists:
            raise InputError(f"{entry.where}: search.reruns has no effect without search.finalists")
        key = entry.key.removeprefix(f"{SPACE}.")
        if not settings.spec.switch_of(key) and entry.value and (needs := _never_acts(key, settings)):
            raise InputError(f"{entry.where}: {key} has no effect without {needs}")


def _never_acts(key: str, settings: SweepSettings) -> str | None:
    """What the setting lacks, if it does so in every trial."""
    space = settings.search.space.items()
    choices = [{name: value} for name, own in space for value in (own if isinstance(own, list) else [own.high])]
    base = settings.flat()
    needs = [settings.spec.lacking(key, base | params) for params in [{}, *settings.search.start_with, *choices]]
    return needs[0] if all(needs) else None


def _length_keys() -> list[str]:
    """Each of these says how long a trial trains, so only one of them can."""
    return ["training.steps", *(key for spec in TASKS.values() for key in spec.budget_keys)]


def _check_length(settings: SweepSettings, entries: dict[str, Entry], layers: list[list[Entry]]) -> None:
    """A later layer's way of saying how long to train replaces an earlier one's, but one layer may have only one."""

    def lengths(layer: list[Entry]) -> list[Entry]:
        return [e for e in layer if e.key.removeprefix(f"{SPACE}.") in _length_keys() and e.value is not None]

    given = next((found for found in map(lengths, reversed(layers)) if found), [])
    given += lengths([entry for entry in entries.values() if entry.key.startswith(f"{SPACE}.")])
    for start in settings.search.start_with:
        own = lengths([Entry(*item, entries[START_WITH].where) for item in start.items()])
        kept = [e for e in given if e.key != "training.steps" and start.get(e.key, e.value) is not None]
        _check_one_length([*own, *(entry for entry in kept if not entry.key.startswith(SPACE))])
    _check_one_length(given)


def _check_one_length(given: list[Entry]) -> None:
    by_key = {entry.key.removeprefix(f"{SPACE}."): entry for entry in given}
    if len(by_key) > 1:
        first, second, *_ = sorted(by_key, key=_length_keys().index)
        raise InputError(f"{by_key[first].where}: {first} has no effect beside {second}")


def _check_search(settings: SweepSettings, entries: dict[str, Entry], only: Collection[str] | None = None) -> None:
    """Tries every choice and both ends of every range, so that no trial fails on its settings.

    Of a stored sweep, `only` what was typed is tried.
    """
    search, base, defaults = settings.search, settings.flat(), default_settings()
    if search.seeds > 1 and any("seed" in params for params in (search.space, *search.start_with)):
        raise InputError(f"{entries['search.seeds'].where}: the search sets seed too; use only one of the two")
    if search.confirm and search.finalists:
        where = entries["search.confirm"].where
        raise InputError(f"{where}: search.confirm has no effect beside search.finalists; set search.confirm=null")
    if search.early_stopping and not settings.evaluation.every:
        where = entries["search.early_stopping"].where
        raise InputError(f"{where}: early stopping needs scores during training; set evaluation.every")
    for start in search.start_with if only is None or START_WITH in only else ():
        for key in start:
            _check_searchable(key, entries[START_WITH].where)
            # A starting point may be inherited, so it counts if it would act at the defaults.
            if settings.spec.lacking(key, defaults | start) and (needs := settings.spec.lacking(key, base | start)):
                raise InputError(f"{entries[START_WITH].where}: {key} has no effect without {needs}")
        _check_params(settings, start, where := entries[START_WITH].where)
        # One of our own presets' is left out, since the user's settings have overruled it.
        for _, problem in (
            () if where.startswith(str(PRESET_FOLDER)) else settings.spec.mistakes(settings.with_params(start))
        ):
            raise InputError(f"{where}: {problem}")
    for key, dimension in search.space.items():
        if only is not None and f"{SPACE}.{key}" not in only:
            continue
        where = entries[f"{SPACE}.{key}"].where
        switch = settings.spec.switch_of(key)
        if switch and search.space.get(switch, [base[switch]]) == [False]:
            raise InputError(f"{where}: {key} has no effect unless {switch} is true, or is in the space too")
        if settings.spec.is_users_key(key) and (needs := _never_acts(key, settings)):  # in a preset too
            raise InputError(f"{where}: {key} has no effect without {needs}")
        if isinstance(dimension, Range):
            if search.method == "grid" or key.startswith(("encoding.", "reader.overlap")):
                raise InputError(f"{where}: {key} needs a list of values here, not a range")
            dimension = dimension.ends(key_types().get(key))
        for value in dimension:
            _check_params(settings, {key: value}, where)


def _check_params(settings: SweepSettings, params: Params, where: str) -> None:
    try:
        settings.with_params(params)
    except ValidationError as error:
        key, problem = first_problem(error)
        raise InputError(f"{where}: {key}: {problem}") from None
