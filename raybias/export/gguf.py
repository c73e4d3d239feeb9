"""Writes a trial's model as a GGUF file, with a Modelfile for Ollama."""

import json
from pathlib import Path

from raybias.analysis.sweep import Sweep
from raybias.errors import InputError
from raybias.export.trial_model import Refitted, export_trial, is_exported
from raybias.io.destinations import Claim, new_folder
from raybias.io.hub import ModelSource
from raybias.io.storage import remove
from raybias.modeling.gguf.writer import Quantization, why_not_gguf, write_gguf
from raybias.modeling.ollama import MODELFILE
from raybias.results import layout
from raybias.results.trials import Trial

_WEIGHTS = "model.gguf"


def check_gguf(sweep: Sweep, trial: Trial) -> None:
    if sweep.settings(trial).spec.model_kind != "causal":
        raise InputError(f"--format gguf: {trial.name} is no causal model")
    if trial.settings.get("encoding.cut_vocabulary"):
        raise InputError(f"--format gguf: {trial.name} has a cut vocabulary, which is for experiments and not for use")
    if trial.traits.answers_by:
        raise InputError(f"--format gguf: {trial.name} needs a reader, which Ollama cannot run; see `raybias teach`")
    own = _own_export(sweep, trial)
    if reason := why_not_gguf(ModelSource(str(own)) if own else sweep.source(sweep.settings(trial))):
        raise InputError(
            f"--format gguf: {trial.name}: {reason}. Export it without --format, and give that folder to "
            "llama.cpp's convert_hf_to_gguf.py"
        )


def export_gguf(
    sweep: Sweep, trial: Trial, out: Claim, refitted: Refitted | None, quantization: Quantization | None
) -> None:
    with new_folder(out) as folder:
        work = folder.absolute() / "converting"  # on the output's disk, which has room for a model
        if refitted or not (model := _own_export(sweep, trial)):
            export_trial(sweep, trial, model := work, refitted=refitted)
        asking = json.loads((model / "recall.json").read_bytes())
        write_gguf(ModelSource(str(model)), asking, folder / _WEIGHTS, quantization)
        settings = (model / MODELFILE).read_text("utf-8").partition("\n")[2]
        (folder / MODELFILE).write_text(f"FROM ./{_WEIGHTS}\n{settings}", "utf-8")
        remove(work)


def _own_export(sweep: Sweep, trial: Trial) -> Path | None:
    """The sweep's `model/`, if that will do. It needs no base model, which may be gone."""
    own = sweep.out / layout.MODEL
    if isinstance(own, Path) and is_exported(sweep.out, trial.name) and (own / MODELFILE).is_file():
        return own.resolve()
    return None
