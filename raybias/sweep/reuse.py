"""Takes over a trial that a sweep in a neighbouring folder has already run."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from raybias.errors import InputError
from raybias.io.storage import Location, names_in, write_bytes
from raybias.results.layout import home_of
from raybias.results.manifest import Manifest, read_manifest
from raybias.results.trials import OUTCOME, Trial, TrialFolder, load_trials
from raybias.training.checkpoint_files import newest_checkpoint
from raybias.version import code_version


def take_over(out: Location, trial: Trial, with_weights: bool) -> bool:
    """Copies the twin's predictions and figures, and not its checkpoint. Returns whether there was one."""
    own = TrialFolder.of(out, trial.name)
    for twin, theirs in _twins(out, trial):
        if any(theirs.files.faults()) or (with_weights and not newest_checkpoint(theirs.checkpoints)):
            continue
        trial.copy_of, trial.code = twin.copy_of or f"{theirs.sweep.name}/{twin.name}", twin.code
        trial.save(own)
        written = [name for name, digest in theirs.files.files.items() if digest]
        for name in sorted(written, key=lambda name: name == OUTCOME):  # which is what marks a trial as done
            with own.files.writing(name) as path:
                write_bytes(path, (theirs.path / name).read_bytes())
        return True
    return False


def _twins(out: Location, trial: Trial) -> Iterator[tuple[Trial, TrialFolder]]:
    wanted, home = _beyond_settings(read_manifest(out), trial), home_of(out)
    for folder in (home.parent / name for name in names_in(home.parent) if name != home.name):
        with suppress(InputError):  # not a sweep, or a damaged one
            if _beyond_settings(read_manifest(folder), trial) == wanted:
                for other in load_trials(folder):
                    same = other.settings == trial.settings and other.code.get("version") == code_version()
                    if (
                        same
                        and other.status == "finished"
                        and (theirs := TrialFolder.of(folder, other.name)).files.label
                    ):
                        yield other, theirs


def _beyond_settings(sweep: Manifest, trial: Trial) -> list[Any]:
    """What else decides this trial's result."""
    model, machines = trial.settings["model"], (sweep.settings[f"resources.{key}"] for key in ("device", "workers"))
    code = sweep.recipe_files if trial.settings.get("recipe.custom") else None
    return [
        sweep.corpus["fingerprint"],
        sweep.model_revisions.get(model),
        sweep.model_files.get(model),
        code,
        sweep.recipe_files.get(sweep.settings.get("unrelated_text") or ""),
        *machines,
    ]
