"""Takes over a trial that a sweep in a neighbouring folder has already run."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from raybias.errors import InputError
from raybias.io.storage import Location, files_under, names_in, write_bytes
from raybias.results.layout import read_manifest
from raybias.results.trials import Trial, TrialFolder, load_trials
from raybias.sweep.folder import deciding_facts
from raybias.version import code_version


def take_over(out: Location, trial: Trial) -> bool:
    """Copies the twin's predictions and figures, and not its checkpoint. Returns whether there was one."""
    twin, folder = next(_twins(out, trial), (None, None))
    if twin is None or folder is None:
        return False
    own, theirs = TrialFolder.of(out, trial.name), TrialFolder.of(folder, twin.name)
    last = (theirs.record.name, theirs.outcome.name)
    for name in files_under(theirs.path):
        if name not in last and not name.startswith(theirs.checkpoints.name):
            write_bytes(own.path / name, (theirs.path / name).read_bytes())
    trial.copy_of, trial.code = twin.copy_of or f"{folder.name}/{twin.name}", twin.code
    trial.save(own)
    write_bytes(own.outcome, theirs.outcome.read_bytes())  # which is what marks a trial as done
    return True


def _twins(out: Location, trial: Trial) -> Iterator[tuple[Trial, Location]]:
    wanted = _beyond_settings(read_manifest(out), trial)
    for folder in (out.parent / name for name in names_in(out.parent) if name != out.name):
        with suppress(InputError):  # not a sweep
            if _beyond_settings(read_manifest(folder), trial) == wanted:
                for other in load_trials(folder):
                    same = other.settings == trial.settings and other.code.get("version") == code_version()
                    if same and other.status == "finished":
                        yield other, folder


def _beyond_settings(manifest: dict[str, Any], trial: Trial) -> list[Any]:
    """What else decides this trial's result."""
    facts, model = deciding_facts(manifest), trial.settings["model"]
    keys = [f"the revision of {model}", f"the digest of {model}", "resources.device", "resources.workers"]
    code = manifest["recipe_files"] if trial.settings.get("recipe.custom") else None
    return [manifest["corpus"]["fingerprint"], code, *map(facts.get, keys)]
