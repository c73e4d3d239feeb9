"""Takes one trial's trained model out of a sweep."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from raybias.errors import InputError
from raybias.io.destinations import Claim, holds, new_folder
from raybias.io.storage import Location, local_copy, scratch_folder, typed_location
from raybias.modeling.memory import export_memory
from raybias.modeling.model_sizes import model_size
from raybias.reporting.model_card import write_model_card
from raybias.results import layout
from raybias.results.records import TrialResult
from raybias.results.trials import TRIALS, Trial, TrialFolder
from raybias.scoring.trained_on import TrainedOn
from raybias.sweep.capacity import memory_here
from raybias.sweep.finished import Sweep
from raybias.sweep.inputs import own_corpus
from raybias.tasks.spec import UNRECORDED, Work
from raybias.training.checkpoints import newest_checkpoint


@dataclass(frozen=True)
class Refitted:
    """Weights that were trained on every question, in place of the trial's own."""

    folder: TrialFolder
    tokens: Location


def export_trial(
    sweep: Sweep, trial: Trial, out: Claim | Location, merge: bool = True, refitted: Refitted | None = None
) -> None:
    settings = sweep.settings(trial)
    checkpoint = newest_checkpoint((refitted.folder if refitted else sweep.folder(trial.name)).checkpoints)
    if checkpoint is None:
        raise InputError(f"{sweep.out}: {trial.name} has no checkpoint here; {_why_none(trial)}")
    source, corpus = sweep.source(settings), own_corpus(sweep.out)
    inputs = refitted.tokens if refitted else sweep.out / layout.TOKENS / (trial.tokens_folder or UNRECORDED)
    spec = settings.spec
    with local_copy(checkpoint) as local, new_folder(out) as scratch:
        card = spec.export(Work(settings, source, sweep.out / layout.CORPUS, inputs), corpus, local, scratch, merge)
        apart = trial.traits.role == "apart" or corpus.quizzes_on_held_out
        TrainedOn.of_model(source).adding(corpus, spec.reads_the_text, bool(refitted), apart).save(scratch)
        write_model_card(scratch, sweep.manifest, TrialResult.of(trial, sweep.out), card, refitted=bool(refitted))


def fits_in_memory(sweep: Sweep, trial: Trial) -> bool:
    settings = sweep.settings(trial)
    size = model_size(settings.model, sweep.source(settings), causal=settings.spec.model_kind == "causal")
    return size is not None and export_memory(size) < memory_here()[1]


@contextmanager
def as_model(name: str, trial: str | None) -> Iterator[str]:
    """A model's own name. A sweep, or a trial or checkpoint in one, is exported for the time of the block."""
    place, trial = place_and_trial(name, trial)
    if holds(place, layout.MANIFEST):
        sweep = Sweep(place)
        with scratch_folder() as scratch:
            export_trial(sweep, sweep.scored_trial(trial), scratch / "model")
            yield str(scratch / "model")
    elif trial:
        raise InputError(f"--trial: {name} is not a sweep's folder")
    else:
        yield name


def place_and_trial(name: str, trial: str | None) -> tuple[Location, str | None]:
    """What a model's name opens. The path of a trial or of its checkpoint opens the whole sweep."""
    place = typed_location(name)
    if isinstance(place, Path) and place.is_dir():
        inside = next((p for p in (place.resolve(), *place.resolve().parents[:2]) if p.parent.name == TRIALS), None)
        if inside and (inside.parent.parent / layout.MANIFEST).is_file() and trial in (None, inside.name):
            return inside.parent.parent, inside.name
    return place, trial


def _why_none(trial: Trial) -> str:
    if trial.copy_of:
        return f"it is a copy of {trial.copy_of}"
    if not (trial.settings["training.checkpoint_every"] and max(trial.curve)):
        return "it wrote none"
    return "those of a --cluster sweep stay in its storage"
