"""Takes one trial's trained model out of a sweep."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from raybias.analysis.stored import own_corpus
from raybias.analysis.sweep import Sweep
from raybias.config.settings import SweepSettings
from raybias.errors import InputError, damage_of
from raybias.io.destinations import Claim, holds, new_folder
from raybias.io.file_record import FileRecord
from raybias.io.hub import ModelSource
from raybias.io.storage import Location, local_copy, scratch_folder, typed_location
from raybias.modeling.memory import export_memory
from raybias.modeling.model_sizes import model_size
from raybias.reporting.model_card import write_model_card
from raybias.results import layout
from raybias.results.layout import TRIALS
from raybias.results.records import TrialResult
from raybias.results.trials import Trial, TrialFolder
from raybias.scoring.trained_on import TrainedOn
from raybias.tasks.spec import UNRECORDED, Work
from raybias.training.checkpoint_files import checkpoint_fault, newest_checkpoint, progress_at


@dataclass(frozen=True)
class Refitted:
    """Weights that were trained on every question, in place of the trial's own."""

    folder: TrialFolder
    tokens: Location


def export_trial(
    sweep: Sweep, trial: Trial, out: Claim | Location, merge: bool = True, refitted: Refitted | None = None
) -> None:
    """Refuses a checkpoint or tokens that are damaged, so that the card's scores are those of the weights."""
    settings, folder = sweep.settings(trial), refitted.folder if refitted else sweep.folder(trial.name)
    checkpoint = newest_checkpoint(folder.checkpoints) or _checkpoint_of_original(sweep, trial)
    if checkpoint is None:
        raise InputError(f"{sweep.out}: {trial.name} has no checkpoint here; {_why_none(sweep, trial)}")
    source, corpus, spec = sweep.source(settings), own_corpus(sweep.out), settings.spec
    check_exportable(settings.model, source)
    inputs = refitted.tokens if refitted else sweep.out / layout.TOKENS / (trial.tokens_folder or UNRECORDED)
    if fault := next(FileRecord(inputs).faults(), None):
        raise InputError(f"{fault}; {layout.TO_REPAIR}")
    with local_copy(checkpoint) as local, new_folder(out) as scratch:
        if fault := checkpoint_fault(checkpoint, local):
            raise InputError(f"{fault}; to train {trial.name} again, delete {folder.path} and resume the sweep")
        result = TrialResult.of(trial, sweep.out)
        if not refitted and (step := progress_at(checkpoint).step) != result.steps:
            result = result.model_copy(update={"steps": step, "test": None})
        card = spec.export(Work(settings, source, sweep.out / layout.CORPUS, inputs), corpus, local, scratch, merge)
        apart = trial.traits.role == "apart" or corpus.quizzes_on_held_out
        TrainedOn.of_model(source).adding(corpus, spec.reads_the_text, bool(refitted), apart).save(scratch)
        write_model_card(scratch, sweep.manifest, result, card, refitted=bool(refitted))


def check_exportable(name: str, source: ModelSource, advice: str = "") -> None:
    if getattr(source.own_config(), "quantization_config", None):
        raise InputError(
            f"model {name}: is quantized, so what is trained from it cannot be exported; "
            f"name the unquantized model{advice}"
        )


def is_exported(out: Location, trial: str) -> bool:
    """Whether the sweep's `model/` holds this trial's weights, whatever else the user has added or edited since."""
    record = FileRecord(out / layout.MODEL)
    if damage_of(record.read) or record.label != trial:
        return False
    weights = [name for name in record.files if name.endswith(".safetensors")]
    return all((record.folder / name).is_file() for name in record.files) and not any(record.faults(*weights))


def memory_to_export(settings: SweepSettings, source: ModelSource) -> float:
    size = model_size(settings.model, source, causal=settings.spec.model_kind == "causal")
    return export_memory(size) if size else 0


@contextmanager
def as_model(name: str, trial: str | None) -> Iterator[str]:
    """A model's own name. A sweep, or a trial or checkpoint in one, is exported for the time of the block."""
    place, trial = place_and_trial(name, trial)
    if holds(place, layout.MANIFEST):
        sweep = Sweep(place)
        with scratch_folder() as scratch:
            export_trial(sweep, sweep.trained_trial(trial), scratch / "model")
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


def _checkpoint_of_original(sweep: Sweep, trial: Trial) -> Location | None:
    """Of a trial that was taken over from a neighbouring sweep, if that still has the same trial."""
    neighbour, _, name = (trial.copy_of or "").partition("/")
    original = TrialFolder.of(layout.home_of(sweep.out.resolve()).parent / neighbour, name)
    same = name and original.outcome.is_file() and original.read_outcome() == sweep.folder(trial.name).read_outcome()
    return newest_checkpoint(original.checkpoints) if same else None


def _why_none(sweep: Sweep, trial: Trial) -> str:
    if trial.copy_of:
        return f"it is a copy of {trial.copy_of}"
    if holds(sweep.out, layout.REMOTE):
        return "those of a --cluster sweep stay in its storage"
    return "it wrote none, or they were deleted"
