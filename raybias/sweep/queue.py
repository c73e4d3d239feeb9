"""The driver's side of a running sweep: hands out jobs, and records and shows what comes back."""

import time
from collections import Counter
from contextlib import suppress
from itertools import count

from raybias.errors import Stopped, StorageError
from raybias.io.file_record import FileRecord
from raybias.io.storage import Location, names_in, write_bytes
from raybias.reporting.progress import SweepProgress
from raybias.results import layout
from raybias.results.comparison import build_results
from raybias.results.outcome import StepReport
from raybias.results.ranking import CONFIRM, MATCH, RERUN, SEED, is_searched
from raybias.results.trials import Trial, TrialFolder, load_trials
from raybias.sweep.damage import Shelf, label_of, repair_files
from raybias.sweep.planning.inputs import resolve_trial
from raybias.sweep.planning.sizing import Sizing
from raybias.sweep.reuse import take_over
from raybias.sweep.tracking import SweepTracking
from raybias.sweep.trial.failures import Failure
from raybias.sweep.trial.job import Job
from raybias.training.checkpoint_files import remove_checkpoints
from raybias.version import METHOD_VERSION, code_version, git_commit


class SweepRun:
    """The `JobQueue` of a sweep. It restarts trials that lose a worker, and stops those that fall behind."""

    def __init__(self, sizing: Sizing, out: Location, tracking: SweepTracking, progress: SweepProgress) -> None:
        self._sizing, self._plan = sizing, sizing.plan
        self._out = out.resolve()
        self._tracking = tracking
        self._shelf = Shelf(self._out, progress.say)
        self._progress = progress
        self._launched: dict[str, float] = {}
        self._furthest: Counter[str] = Counter()  # the latest step that each trial has ever reported
        self._losses: Counter[str] = Counter()  # of workers, since that step last moved
        self._placed: set[str] = set()  # trials that have their workers now
        self._idle_since = time.monotonic()
        self.trials = load_trials(self._out)
        for trial in self.trials:
            # Its workers finished just as an earlier driver died.
            if trial.score is None and self._folder(trial).outcome.is_file():
                self._settle(trial)
            tracking.record(trial)
            if trial.score is not None:
                progress.skip(trial.name)
        self._waiting = [trial for trial in self.trials if trial.score is None]

    def next_job(self) -> Job | None:
        """An unfinished trial, or a new one. After None, only the end of a running job can bring another."""
        trial = self._waiting.pop(0) if self._waiting else self._new_trial()
        self._progress.expect(self._expected(searching=trial is not None))
        if trial is None:
            return None
        if trial.chosen_by == MATCH and not trial.started:
            self._progress.say(f"{trial.name} is one more baseline, with the other settings of a recipe")
        if trial.chosen_by == CONFIRM and not trial.started:
            self._progress.say(f"{trial.name} trains {trial.rerun_of} on a further seed, before one is named best")
        trial.status, trial.error, trial.ended = "running", None, None
        trial.started = trial.started or time.time()
        trial.code = {"version": code_version(), "commit": git_commit()}
        settings, _, inputs = resolve_trial(self._plan, self._out, trial.params)
        # Recorded, because dropout is drawn for each micro-batch, and a resume may come on other GPUs.
        fitted = self._sizing.room.training_of(settings, settings.resources.workers or 1).micro_batch_size
        if fitted != settings.training.micro_batch_size:
            trial.micro_batch_size = trial.micro_batch_size or fitted
        trial.save(self._folder(trial))
        self._tracking.launch(trial)
        self._launched[trial.name] = time.monotonic()
        self._progress.launch(trial.name)
        training = settings.training.with_micro_batches(trial.micro_batch_size)
        at_once = min(settings.evaluation.batch_size, trial.evaluation_batch_size or settings.evaluation.batch_size)
        changes = {"training": training, "evaluation": settings.evaluation.model_copy(update={"batch_size": at_once})}
        return Job(
            # Workers never talk to MLflow, so they are not given its password.
            settings.model_copy(update=changes | {"tracking": settings.tracking.without_secrets()}),
            self._plan.sources[settings.model],
            self._out / layout.CORPUS,
            inputs,
            self._folder(trial),
            self._plan.recipe_files,
            one_node=self._sizing.one_node,
        )

    def on_start(self, job: Job) -> None:
        self._placed.add(job.name)
        self._progress.placed(job.name)

    def on_report(self, job: Job, report: StepReport) -> None:
        trial, step = self._trial(job), report.step
        if step > self._furthest[trial.name]:
            self._furthest[trial.name], self._losses[trial.name] = step, 0
        self._tracking.log(trial, report)
        self._progress.advance(trial.name, step / job.settings.training.steps)
        if report.val:
            trial.curve[step] = getattr(report.val, job.settings.search.objective)
            trial.save(job.folder)
            if self._plan.search.should_stop(trial, self.trials):
                with job.folder.drivers_file(job.folder.stop_request.name) as path:
                    write_bytes(path, b"")

    def on_end(self, job: Job, failure: Failure | None) -> None:
        if failure:
            self._progress.log(f"{job.name}: {failure.details or failure.cause}")
        if failure and failure.kind == "storage":
            raise StorageError(failure.cause)
        trial, failure = self._trial(job), failure or Failure("lost", "its process died")
        trial.seconds += time.monotonic() - self._launched.pop(trial.name)
        if trial.name in self._placed:
            self._placed.remove(trial.name)
            self._idle_since = time.monotonic()
        if job.folder.outcome.is_file():
            self._settle(trial)
            said = f"{trial.status} in {trial.seconds:.0f} s, val {job.settings.search.objective} {trial.score:.1f}"
        elif self._restart(trial, job, failure):
            return
        else:
            times = f", {self._losses[trial.name] + 1} time(s) in a row" if failure.kind == "lost" else ""
            trial.status, trial.error, trial.ended = "failed", failure.cause + times, time.time()
            trial.save(job.folder)
            said = f"failed: {trial.error}"
        self._tracking.record(trial)
        self._progress.finish(trial.name, said)
        self._show_planned(trial)

    def _show_planned(self, ended: Trial) -> None:
        """Prints the baselines and starting points when the last of them ends, if the search goes on from there."""
        search, planned = self._plan.search, [t for t in self.trials if t.chosen_by in ("baseline", "preset")]
        names, complete = {trial.name for trial in planned}, 1 < len(planned) == len(search.fixed) < search.trials
        planned += [trial for trial in self.trials if trial.chosen_by == SEED and trial.rerun_of in names]
        waiting = any(one.rerun_of in names for one in search.missing_seeds(self.trials))
        complete = complete and not waiting and all(trial.status != "running" for trial in planned)
        if complete and ended in planned and (scored := [trial for trial in planned if trial.score is not None]):
            self._progress.show_so_far(build_results(self._plan.settings.spec.results, scored, self._out, 0))

    def on_tick(self) -> None:
        self._progress.tick(self._tracking.outage)
        # An autoscaler goes on starting machines whose setup fails for as long as a trial asks for them.
        minutes = self._plan.settings.resources.wait_minutes
        if self._launched and not self._placed and time.monotonic() - self._idle_since > 60 * minutes:
            raise Stopped(
                f"no trial has had workers for {minutes:g} minutes; see `ray status` or `ray monitor` for why, "
                "or raise resources.wait_minutes"
            )

    def abandon(self) -> None:
        """Closes the MLflow runs of trials that an interruption leaves unfinished."""
        unfinished = [trial for trial in self.trials if trial.status == "running"]
        for trial in unfinished:
            self._tracking.interrupt(trial)
        for trial in unfinished:
            if trial.name in self._launched:
                trial.seconds += time.monotonic() - self._launched.pop(trial.name)
                with suppress(OSError):  # a full disk may be why we stop
                    trial.save(self._folder(trial))

    def _expected(self, searching: bool) -> int:
        """How many trials the sweep will have, as far as is known. A matched baseline counts once it has begun."""
        settings, search, trials = self._plan.settings, self._plan.search, self.trials
        to_choose = max(0, search.trials - sum(map(is_searched, trials))) * searching
        to_match = max(0, len(search.matches) - sum(trial.chosen_by == MATCH for trial in trials))
        if to_choose or any(t.status == "running" and t.chosen_by not in (CONFIRM, RERUN) for t in trials):
            at_the_end = search.last_runs
        else:
            at_the_end = len(list(search.missing_last_runs(trials)))
        to_repeat = len(list(search.missing_seeds(trials)))
        return len(trials) + (to_choose + to_match) * settings.search.seeds + to_repeat + at_the_end

    def _restart(self, trial: Trial, job: Job, failure: Failure) -> bool:
        resources, cause = job.settings.resources, failure.cause
        # The system ends a process that takes too much memory, so that looks like a lost worker, time and again.
        short = failure.kind == "memory" or (failure.kind == "lost" and self._losses[trial.name] > 0)
        if short and job.folder.was_scoring and (at_once := job.settings.evaluation.batch_size // 2):
            trial.evaluation_batch_size = at_once
            cause = f"out of memory while scoring, so it now answers {at_once} question(s) at once"
        elif (
            failure.kind == "memory"
            and not job.folder.was_scoring
            and (smaller := job.settings.training.smaller_micro_batches(resources.workers or 1))
        ):
            trial.micro_batch_size = smaller.micro_batch_size
            cause = f"out of memory, so its micro-batches now hold {trial.micro_batch_size} sample(s)"
        elif failure.kind == "lost" and self._losses[trial.name] < resources.restarts:
            self._losses[trial.name] += 1
            trial.restarts += 1
        else:
            return False
        self._waiting.insert(0, trial)
        self._progress.finish(trial.name, f"starts again from its last checkpoint: {cause}", for_good=False)
        return True

    def _settle(self, trial: Trial) -> None:
        """Takes a trial's result from its folder, which has the reports that never reached a driver too."""
        folder, objective = self._folder(trial), self._plan.settings.search.objective
        outcome = folder.read_outcome()
        scored = {report.step: report.val for report in folder.read_history()} | {outcome.steps: outcome.val}
        trial.curve = {step: getattr(val, objective) for step, val in scored.items() if val}
        trial.status = "finished" if outcome.steps in (0, trial.settings["training.steps"]) else "stopped"
        trial.error, trial.ended = None, time.time()
        # A driver that was killed could not add its share of the time.
        trial.seconds = max(trial.seconds, sum(outcome.seconds.values()))
        trial.save(folder)
        if not self._plan.settings.keep_checkpoints:
            remove_checkpoints(folder.checkpoints)

    def _new_trial(self) -> Trial | None:
        while proposal := self._plan.search.propose(self.trials):
            settings, traits, inputs = resolve_trial(self._plan, self._out, proposal.params)
            used = {int(trial.name.partition("-")[0]) for trial in self.trials}  # one that was set aside leaves a gap
            number = next(number for number in count(1) if number not in used)
            name = f"{number:02d}-{settings.recipe_name}"
            trial = Trial(name, settings.recipe_name, proposal.params, proposal.chosen_by, rerun_of=proposal.rerun_of)
            trial.settings, trial.method_version = settings.of_trial(), METHOD_VERSION
            trial.tokens_folder, trial.traits = inputs.name, traits
            self.trials.insert(number - 1, trial)
            reusable = settings.search.reuse and settings.spec.is_repeatable(settings, self._plan.recipe_files)
            if not (self._claim(trial) or (reusable and take_over(self._out, trial, settings.export))):
                return trial
            self._settle(trial)
            self._tracking.record(trial)
            self._progress.skip(name)
            self._progress.finish(name, f"is taken over from {trial.copy_of or 'its own folder'}")
        return None

    def _claim(self, trial: Trial) -> bool:
        """Readies a new trial's folder. Returns whether a trial whose record was lost has finished the work there."""
        folder, number = self._folder(trial), trial.name.partition("-")[0]
        for other in (TrialFolder.of(self._out, name) for name in names_in(folder.path.parent)):
            if other != folder and other.path.name.startswith(f"{number}-") and not other.record.is_file():
                self._shelf.put(FileRecord(self._out), other.in_sweep(""), f"{other.path}: belongs to no trial")
        if self._shelf.claim(folder, label_of(trial, self._out)):
            repair_files(folder, self._shelf, reads_checkpoint=True)
        return folder.outcome.is_file()

    def _folder(self, trial: Trial) -> TrialFolder:
        return TrialFolder.of(self._out, trial.name)

    def _trial(self, job: Job) -> Trial:
        return next(trial for trial in self.trials if trial.name == job.name)
