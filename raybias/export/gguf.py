"""Writes a trial's model as a GGUF file. A private Ollama server converts it, apart from the user's own models."""

import os
import re
import shutil
import socket
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tenacity import Retrying, stop_after_delay, wait_fixed

from raybias.analysis.sweep import Sweep
from raybias.errors import InputError, RunError
from raybias.export.trial_model import Refitted, export_trial, is_exported
from raybias.io.destinations import Claim, new_folder
from raybias.io.storage import remove
from raybias.modeling.ollama import MODELFILE
from raybias.results import layout
from raybias.results.trials import Trial

_WEIGHTS, _NAME, _HOST = "model.gguf", "exported", "127.0.0.1"
_SECONDS_TO_START = 60


def check_gguf(sweep: Sweep, trial: Trial) -> None:
    if sweep.settings(trial).spec.model_kind != "causal":
        raise InputError(f"--format gguf: {trial.name} is no causal model")
    if trial.settings.get("encoding.cut_vocabulary"):
        raise InputError(f"--format gguf: {trial.name} has a cut vocabulary, to which Ollama would not keep")
    if trial.traits.answers_by:
        raise InputError(f"--format gguf: {trial.name} needs a reader, which Ollama cannot run; see `raybias teach`")
    if not shutil.which("ollama"):
        raise InputError("--format gguf: needs the program `ollama`, which is not on the PATH; see https://ollama.com")


def export_gguf(sweep: Sweep, trial: Trial, out: Claim, refitted: Refitted | None) -> None:
    with new_folder(out) as folder:
        work = folder.absolute() / "converting"  # on the output's disk, since it holds the model three times
        own = sweep.out / layout.MODEL  # which needs no base model, so that one may be gone
        if (
            not refitted
            and isinstance(own, Path)
            and is_exported(sweep.out, trial.name)
            and (own / MODELFILE).is_file()
        ):
            shutil.copytree(own, work / "model")
        else:
            export_trial(sweep, trial, work / "model", refitted=refitted)
        with _private_ollama(work, work / "model") as ollama:
            ollama("create", _NAME)
            converted = re.findall(r"^FROM (.+)$", ollama("show", _NAME, "--modelfile"), re.MULTILINE)[0]
        shutil.copyfile(converted, folder / _WEIGHTS)
        settings = (work / "model" / MODELFILE).read_text("utf-8").partition("\n")[2]
        (folder / MODELFILE).write_text(f"FROM ./{_WEIGHTS}\n{settings}", "utf-8")
        remove(work)


@contextmanager
def _private_ollama(home: Path, model: Path) -> Iterator[Callable[..., str]]:
    with socket.create_server((_HOST, 0)) as free:
        address = f"{_HOST}:{free.getsockname()[1]}"
    own = {"HOME": str(home), "OLLAMA_MODELS": str(home / "store"), "OLLAMA_HOST": address, "OLLAMA_NO_CLOUD": "1"}

    def ollama(*arguments: str) -> str:
        done = subprocess.run(["ollama", *arguments], cwd=model, env=os.environ | own, capture_output=True, text=True)
        if done.returncode:
            raise RunError(f"Ollama could not convert the model: {done.stderr.rpartition('Error:')[2].strip()}")
        return done.stdout

    with subprocess.Popen(["ollama", "serve"], env=os.environ | own) as server:
        try:
            Retrying(stop=stop_after_delay(_SECONDS_TO_START), wait=wait_fixed(0.2), reraise=True)(ollama, "list")
            yield ollama
        finally:
            server.terminate()
