"""Sets a sweep's damaged files aside before a resume, so that it goes on from the newest whole state."""

import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from raybias.errors import InputError, LaterFormat
from raybias.io.storage import Location, files_under, move, names_in, read_stored
from raybias.results.ranking import ranking
from raybias.results.trials import TRIALS, Trial, TrialFolder, load_trials
from raybias.scoring.predictions import read_predictions
from raybias.sweep.plan import Plan
from raybias.training.checkpoint_files import FORMAT, MANIFEST, missing_part

DAMAGED = "damaged"


def set_damage_aside(plan: Plan, out: Location, say: Callable[[str], None]) -> None:
    """Moves files into a new numbered folder in `damaged/`, and deletes none."""
    shelf = next(free for number in count(1) if not (free := out / DAMAGED / str(number)).exists())

    def set_aside(place: Location, why: str = "") -> None:
        target = shelf / str(place).removeprefix(f"{out}/")
        for name in files_under(place) if place.is_dir() else ():
            move(place / name, target / name)
        if place.is_file():
            move(place, target)
        elif isinstance(place, Path):
            for folder in [*sorted(place.rglob("*"), reverse=True), place]:
                with suppress(OSError):
                    folder.rmdir()
        if why:
            say(f"Note: {why}; it is set aside in {target}")

    for folder in (TrialFolder.of(out, name) for name in names_in(out / TRIALS)):
        if folder.record.is_file() and (why := _unreadable(Trial.load, folder)):
            # Nothing else says which settings the search chose, so only a planned trial can keep its checkpoint.
            set_aside(folder.record if _is_planned(plan, folder.path.name) else folder.path, why)
    trials = load_trials(out)
    exported = next(iter(ranking(trials) or ranking(trials, apart=True)), None) if plan.settings.export else None
    for trial in trials:
        folder, workers = TrialFolder.of(out, trial.name), plan.settings.resources.workers or 1
        records, checkpoints = list(_damaged_records(folder)), list(_damaged_checkpoints(trial, folder, workers))
        for place, why in (*records, *checkpoints):
            set_aside(place, why)
        lost_scores = not folder.outcome.is_file() or any(place != folder.history for place, _ in records)
        if trial.score is not None and (lost_scores or (checkpoints and trial is exported)):
            set_aside(folder.outcome)
            trial.status, trial.curve = "running", {}
            trial.save(folder)


def _is_planned(plan: Plan, name: str) -> bool:
    recipes = (plan.settings.with_params(fixed.params).recipe_name for fixed in plan.search.fixed)
    return name in (f"{number:02d}-{recipe}" for number, recipe in enumerate(recipes, start=1))


def _damaged_records(folder: TrialFolder) -> Iterator[tuple[Location, str]]:
    if why := _unreadable(TrialFolder.read_history, folder):
        yield folder.history, why
    if not folder.outcome.is_file():
        return
    if why := _unreadable(TrialFolder.read_outcome, folder):
        yield folder.outcome, why
        return
    for split in ("val", "test"):
        path, wanted = folder.predictions(split), folder.read_outcome()[split]["n"]
        why = _unreadable(read_predictions, path)
        if why or (why := (len(read_predictions(path)) != wanted) * f"{path}: lacks some of its {wanted:,} answers"):
            yield path, why


def _damaged_checkpoints(trial: Trial, folder: TrialFolder, workers: int) -> Iterator[tuple[Location, str]]:
    """From the newest on, until one is whole."""
    steps = [name for name in names_in(folder.checkpoints) if re.fullmatch(r"step-\d+", name)]
    for name in sorted(steps, key=lambda name: -int(name.removeprefix("step-"))):
        place = folder.checkpoints / name
        files = files_under(place)
        why = _unreadable(lambda path: read_stored(path, FORMAT), place / MANIFEST)
        if not why and (part := missing_part(files, trial.settings["training.zero_stage"], workers)):
            why = f"{place}: lacks {part}"
        if not why and isinstance(place, Path):  # a bucket holds an object whole or not at all
            cut = (place / file for file in files if file.endswith(".pt") and not zipfile.is_zipfile(place / file))
            why = next((f"{path}: is cut short" for path in cut), "")
        if not why:
            return
        yield place, why


def _unreadable(read: Callable[..., object], what: object) -> str:
    """Why it cannot be read, if it cannot. A file from a later release is not damaged, and stops the resume."""
    try:
        read(what)
    except LaterFormat:
        raise
    except InputError as error:
        return str(error)
    return ""
