"""Trains a trial's recipe once more, on every question, for a model to use and not to score."""

from collections.abc import Callable
from contextlib import closing

from raybias.analysis.sweep import Sweep
from raybias.errors import InputError, RunError
from raybias.export.trial_model import Refitted
from raybias.reporting.terminal import Terminal
from raybias.results import layout
from raybias.results.outcome import StepReport
from raybias.results.trials import Trial, TrialFolder
from raybias.sweep.damage import Shelf, repair_files
from raybias.sweep.planning.inputs import save_inputs
from raybias.sweep.resume import trusted_recipe_files
from raybias.sweep.trial.executor import Executor
from raybias.sweep.trial.failures import Failure
from raybias.sweep.trial.job import Job
from raybias.tasks.plan import Setup
from raybias.training.checkpoint_files import newest_checkpoint
from raybias.version import METHOD_VERSION


def refit(terminal: Terminal, sweep: Sweep, trial: Trial, executor: Executor) -> Refitted:
    """Trains the trial again. A refit continues from its own checkpoint, and a finished one is not repeated."""
    folder = TrialFolder(sweep.out.resolve() / layout.REFITS / trial.name)
    refitted = Refitted(folder, folder.path / layout.TOKENS)
    if folder.outcome.is_file() and newest_checkpoint(folder.checkpoints):
        return refitted
    shelf = Shelf(folder.sweep, terminal.say)
    shelf.claim(folder, f"a refit by version {METHOD_VERSION} of the method")
    repair_files(folder, shelf, reads_checkpoint=True)
    job = refit_job(sweep, trial, refitted)
    resources, steps = job.settings.resources, job.settings.training.steps
    with closing(executor):
        capacity = executor.capacity(terminal.say)
        if sum(node.workers(resources, resources.device == "cuda") for node in capacity.nodes) < (
            resources.workers or 1
        ):
            raise InputError(
                f"{trial.name} needs {resources.workers} {resources.device} worker(s), but there are {capacity}"
            )
        executor.start()
        terminal.say(f"Training {trial.name} again on all questions, for {steps:,} steps")
        executor.run_jobs(_OneJob(job, terminal.say), 1, sweep.out)
    return refitted


class _OneJob:
    """A `JobQueue` of one job, which says when each tenth of it is done."""

    def __init__(self, job: Job, say: Callable[[str], None]) -> None:
        self._waiting, self._say, self._tenths = [job], say, 0

    def next_job(self) -> Job | None:
        return self._waiting.pop() if self._waiting else None

    def on_report(self, job: Job, report: StepReport) -> None:
        if (tenths := 10 * report.step // job.settings.training.steps) > self._tenths:
            self._tenths = tenths
            self._say(f"  {tenths}0%")

    def on_end(self, job: Job, failure: Failure | None) -> None:
        if not job.folder.outcome.is_file():
            cause = failure.cause if failure else "its process died"
            raise RunError(f"the refit failed: {cause}\nThe same command continues from its last checkpoint")

    def on_start(self, job: Job) -> None: ...

    def on_tick(self) -> None: ...


def refit_job(sweep: Sweep, trial: Trial, refitted: Refitted) -> Job:
    settings, corpus = sweep.settings(trial), sweep.corpus
    if corpus is None:
        raise InputError(f"{sweep.out}: has no corpus here; that of a --cluster sweep stays in its storage")
    source = sweep.source(settings)
    files = trusted_recipe_files(sweep.out, sweep.manifest) if settings.spec.recipe_files(settings) else {}
    task = settings.spec.plan(Setup(settings, corpus, {settings.model: source}, lambda _: [settings], files))
    inputs, steps = task.refit(settings, corpus)
    if not refitted.tokens.is_dir():
        save_inputs(inputs, refitted.tokens)
    changes = {"training.steps": steps, "training.checkpoint_every": settings.training.checkpoint_every or steps}
    fitted = {"training.micro_batch_size": trial.micro_batch_size or settings.training.micro_batch_size}
    again = settings.with_params(changes | fitted | {"evaluation.every": 0, "search.early_stopping": False})
    return Job(again, source, sweep.out.resolve() / layout.CORPUS, refitted.tokens, refitted.folder, files, False)
