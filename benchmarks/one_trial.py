"""One real trial of a sweep for `gpu.py`: packed where raybias is installed, and run where there is no Ray."""

import json
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

import torch

from raybias import InProcessExecutor
from raybias.config.presets import default_preset, load_settings
from raybias.config.settings import SweepSettings
from raybias.corpus.records import Corpus
from raybias.corpus.store import save_corpus
from raybias.corpus.synthetic.people import generate
from raybias.corpus.synthetic.synthlang import SynthLang
from raybias.io.hub import ModelSource
from raybias.modeling.memory import GIB, PROCESS
from raybias.results.outcome import StepReport
from raybias.results.trials import TrialFolder
from raybias.sweep.planning.inputs import save_inputs
from raybias.sweep.planning.plan import make_plan
from raybias.sweep.planning.sizing import Room
from raybias.sweep.trial.failures import Failure
from raybias.sweep.trial.job import Job


def pack(folder: Path, overrides: Sequence[str]) -> None:
    """The default sweep's last starting point, with its model, corpus and tokens, and the estimate of its memory."""
    plan = make_plan(load_settings(default_preset(cluster_has_gpus=False), overrides))
    corpus = generate(plan.corpus) if isinstance(plan.corpus, SynthLang) else plan.corpus
    assert isinstance(corpus, Corpus)
    params = plan.search.fixed[-1].params
    tokens = plan.task.prepare(plan.settings.with_params(params), corpus, print)
    settings = plan.trial(params, tokens)
    folder.mkdir(parents=True)
    save_corpus(corpus, folder / "corpus", {})
    save_inputs(tokens, folder / "tokens")
    source = plan.sources[settings.model]
    source.own_config().save_pretrained(folder / "model")
    source.tokenizer().save_pretrained(folder / "model")
    for weights in source.fetch_weights():
        shutil.copyfile(weights, folder / "model" / weights.name)
    memory = Room(plan, cuda=True).memory(1)
    packed = {"settings": settings.model_dump(), "estimate": memory and memory.device - PROCESS}
    (folder / "trial.json").write_text(json.dumps(packed))


class _OneJob:
    """The `JobQueue`."""

    def __init__(self, job: Job) -> None:
        self._waiting = [job]
        self.failure: Failure | None = None

    def next_job(self) -> Job | None:
        return self._waiting.pop() if self._waiting else None

    def on_start(self, job: Job) -> None:
        print(f"Training {job.name} for {job.settings.training.steps} steps on {job.settings.resources.device}")

    def on_report(self, job: Job, report: StepReport) -> None:
        if report.val:
            print(f"  step {report.step}: loss {report.train['loss']:.3f}, val EM {report.val.em_overall:.1f}")

    def on_end(self, job: Job, failure: Failure | None) -> None:
        self.failure = failure

    def on_tick(self) -> None: ...


def check_trial(folder: Path) -> Iterator[tuple[str, str, str]]:
    """Through DeepSpeed if that is installed, and otherwise through PyTorch alone."""
    packed, executor = json.loads((folder / "trial.json").read_text()), InProcessExecutor()
    cuda = executor.capacity().has_gpus
    changes = {"resources.device": "cuda" if cuda else "cpu", "resources.workers": 1}
    settings = SweepSettings.model_validate(packed["settings"]).with_params(changes)
    if not find_spec("deepspeed"):
        settings = settings.with_params({"training.zero_stage": None})
        yield "skipped", "DeepSpeed", "not installed, so the trial trains through PyTorch alone"
    if cuda:
        torch.cuda.reset_peak_memory_stats()
    with tempfile.TemporaryDirectory() as out:
        own = TrialFolder.of(Path(out), settings.recipe_name)
        queue = _OneJob(Job(settings, ModelSource(str(folder / "model")), folder / "corpus", folder / "tokens", own))
        executor.run_jobs(queue, 1, Path(out))
        if queue.failure:
            yield "failed", "trial", queue.failure.details
            return
        outcome, history = own.read_outcome(), own.read_history()
    assert outcome.test
    first, last = history[0].train["loss"], history[-1].train["loss"]
    scores = " ".join(f"{row.em:.0f}" for row in outcome.test.by_position)
    said = f"loss {first:.3f} to {last:.3f} in {outcome.seconds['train']:.0f} s; test EM by position {scores}"
    yield "ok" if last < first else "failed", "trial", said
    if not (cuda and packed["estimate"]):
        yield "skipped", "memory, trial", "only a GPU counts its memory"
        return
    peak = torch.cuda.max_memory_allocated()
    said = f"it took {peak / GIB:.2f} GiB, and the estimate is {packed['estimate'] / GIB:.2f}"
    yield "ok" if peak <= packed["estimate"] else "failed", "memory, trial", said
