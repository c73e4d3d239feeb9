"""Takes one trial's trained model out of a sweep."""

from pathlib import Path

from raybias.errors import InputError
from raybias.hub import ModelSource, find_model
from raybias.reader.exporting import export_reader
from raybias.reader.settings import Reading
from raybias.recall.exporting import export_model
from raybias.storage import Location, check_unused, local_copy, new_folder, read_stored
from raybias.sweep.folder import RESULTS, read_manifest
from raybias.sweep.results import FORMAT
from raybias.sweep.trials import TrialFolder, load_trials
from raybias.training.checkpoints import newest_checkpoint


def export_trial(sweep: Location, name: str | None, out: Path) -> str:
    """Returns the trial's name. With none given, it is the best on val."""
    manifest = read_manifest(sweep)
    trials = {trial.name: trial for trial in load_trials(sweep) if trial.score is not None}
    if name is None and (sweep / RESULTS).is_file():
        name = read_stored(sweep / RESULTS, FORMAT)["best"]
    if name is None or name not in trials:
        raise InputError(f"{sweep}: name a finished trial with --trial; there are {', '.join(trials) or 'none'}")
    settings = trials[name].settings
    if settings.get("encoding.cut_vocabulary"):
        raise InputError(f"{sweep}: {name} knows only its corpus's tokens; train with encoding.cut_vocabulary=false")
    checkpoint = newest_checkpoint(TrialFolder.of(sweep, name).checkpoints)
    if checkpoint is None:
        raise InputError(f"{sweep}: {name} has no checkpoint here; those of a --cluster sweep stay in its storage")
    check_unused(out)
    reading = {key.removeprefix("reader."): value for key, value in settings.items() if key.startswith("reader.")}
    revision = manifest["model_revisions"][settings["model"]]
    model, stage = settings["model"], settings["training.zero_stage"]
    source = ModelSource(model, revision) if revision else find_model(model, kind="extractive" if reading else "causal")
    source.fetch_weights()
    with local_copy(checkpoint) as local, new_folder(out) as scratch:
        if reading:
            export_reader(source, Reading(**reading).style(settings["encoding.max_tokens"]), local, stage, scratch)
        else:
            export_model(source, local, stage, scratch)
    return name
