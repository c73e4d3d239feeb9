"""Sets aside the files of a sweep that are damaged, or are another trial's work, so that no result rests on them."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from itertools import count, filterfalse
from pathlib import Path

from raybias.errors import damage_of
from raybias.export.trial_model import is_exported
from raybias.io.file_record import RECORD, FileRecord, digest, file_digest
from raybias.io.storage import Location, files_under, move, names_in
from raybias.results import layout
from raybias.results.manifest import read_manifest
from raybias.results.ranking import to_export, winners
from raybias.results.trials import CHECKPOINTS, OUTCOME, Trial, TrialFolder, predictions_file, trial_folders
from raybias.sweep.planning.inputs import resolve_trial
from raybias.sweep.planning.plan import Plan
from raybias.training.checkpoint_files import checkpoint_fault, checkpoints_in, newest_checkpoint, was_interrupted


class Shelf:
    """A new numbered folder in `damaged/`. Nothing is deleted."""

    def __init__(self, out: Location, say: Callable[[str], None]) -> None:
        self._out, self._say = out, say

    @cached_property
    def _folder(self) -> Location:
        return next(free for number in count(1) if not (free := self._out / layout.DAMAGED / str(number)).exists())

    def put(self, record: FileRecord, name: str, why: str = "") -> None:
        """Moves a file or a folder there, if it exists, and takes it off its record."""
        place = record.folder / name
        target, found = self._folder / str(place).removeprefix(f"{self._out}/"), place.exists()
        for file in files_under(place) if place.is_dir() else ():
            move(place / file, target / file)
        if place.is_file():
            move(place, target)
        for folder in [*sorted(place.rglob("*"), reverse=True), place] if isinstance(place, Path) else ():
            with suppress(OSError):
                folder.rmdir()
        if record.path.is_file():
            record.update({}, without=name)
        if why:
            self._say(f"Note: {why}" + f"; it is set aside in {target}" * found)

    def claim(self, folder: TrialFolder, label: str) -> bool:
        """Marks a trial's folder as holding this work. Returns whether it did already; any other is set aside."""
        why, record = damage_of(folder.files.read), FileRecord(folder.sweep)
        if not why and folder.files.label == label:
            return True
        if files_under(folder.path):
            why = why or f"{folder.path}: has no record of being trained with this trial's settings"
            self.put(record, folder.in_sweep(""), why)
        record.update({folder.in_sweep(RECORD): None})
        folder.files.update({f"{below}/{RECORD}": None for below in (CHECKPOINTS, layout.TOKENS)}, label)
        return False


def label_of(trial: Trial, out: Location) -> str:
    """Differs between any two trials whose files must not be taken for each other's."""
    tokens = file_digest(out / layout.TOKENS / str(trial.tokens_folder) / RECORD)
    return digest(json.dumps([read_manifest(out).id, trial.method_version, trial.settings, tokens], sort_keys=True))


def repair(plan: Plan, out: Location, shelf: Shelf) -> None:
    """Before a resume, so that it goes on from the newest whole state."""
    record = FileRecord(out)
    if (why := damage_of(record.read)) or layout.MANIFEST not in record.files:
        shelf.put(record, RECORD, why or f"{record.path}: is missing, and is written again")
        _list_again(record)
    for tokens in (f"{layout.TOKENS}/{name}" for name in names_in(out / layout.TOKENS) if not name.startswith(".")):
        own = FileRecord(out / tokens)
        if (
            why := damage_of(own.read)
            or next(own.faults(), None)
            or (not own.path.is_file()) * f"{own.path}: is missing"
        ):
            shelf.put(record, tokens, why)
    trials = {}
    for folder in trial_folders(out):
        if why := damage_of(partial(Trial.load, folder)):
            # What the workers wrote stays, for a new trial with the same settings to take over.
            shelf.put(record, folder.in_sweep(folder.record.name), why.partition("; ")[0])
            shelf.put(record, folder.in_sweep(folder.stop_request.name))
        else:
            trials[folder] = Trial.load(folder)
    exported = to_export(list(trials.values()), *winners(list(trials.values()), plan.settings.flat())[:2])
    for folder, trial in trials.items():
        resolve_trial(plan, out, trial.params)  # which makes its tokens again, if they are gone
        to_be_exported = plan.settings.export and trial.name == exported and not is_exported(out, trial.name)
        is_own = shelf.claim(folder, label_of(trial, out))
        repair_files(folder, shelf, reads_checkpoint=trial.score is None or to_be_exported)
        lacks_weights = to_be_exported and not (trial.copy_of or newest_checkpoint(folder.checkpoints))
        if not is_own or (trial.score is not None and (lacks_weights or not folder.outcome.is_file())):
            shelf.put(folder.files, OUTCOME)
            trial.status, trial.curve, trial.copy_of = "running", {}, None
            trial.save(folder)


def repair_files(folder: TrialFolder, shelf: Shelf, reads_checkpoint: bool) -> None:
    """Those that a trial's workers wrote. Without its final answers, its outcome goes too."""
    for name in folder.files.files:
        for fault in folder.files.faults(name):
            shelf.put(folder.files, name, fault)
            if name in map(predictions_file, ("val", "test")):
                shelf.put(folder.files, OUTCOME)
    record = FileRecord(folder.checkpoints)
    if why := damage_of(record.read):
        shelf.put(record, RECORD, why)
    for checkpoint in filterfalse(was_interrupted, checkpoints_in(folder.checkpoints)):
        if not (why := checkpoint_fault(checkpoint, checkpoint if reads_checkpoint else None)):
            break
        shelf.put(record, checkpoint.name, why)


def _list_again(record: FileRecord) -> None:
    """A sweep's own files, as they are now."""
    out = record.folder
    names = [layout.MANIFEST, layout.LOG, layout.RESULTS, layout.PLOT, layout.RETRIEVAL, layout.ASSISTED]
    names += [f"{below}/{RECORD}" for below in (layout.CORPUS, layout.MODEL, layout.TENSORBOARD, layout.WANDB)]
    names += [f"{layout.TOKENS}/{name}/{RECORD}" for name in names_in(out / layout.TOKENS)]
    names += [one.in_sweep(name) for one in trial_folders(out) for name in (RECORD, one.record.name)]
    record.update(dict.fromkeys(names))
