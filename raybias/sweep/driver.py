"""A sweep from start to end: check the input, prepare the folder, run the trials, show the results."""

import time
import traceback
import uuid
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any

from raybias.corpus.checks import refuse_spoiled
from raybias.corpus.records import Corpus
from raybias.corpus.store import load_corpus, save_corpus
from raybias.corpus.synthetic.people import save_people
from raybias.corpus.synthetic.synthlang import SynthLang
from raybias.errors import InputError, RunError
from raybias.io.destinations import new_folder
from raybias.io.storage import Location, names_in, write_bytes
from raybias.reporting.corpus_view import corpus_line
from raybias.reporting.mlflow_uri import command_line, how_to_open, without_secrets
from raybias.reporting.plot import plot_by_position
from raybias.reporting.printing import show_leaderboard
from raybias.reporting.progress import SweepProgress, duration
from raybias.reporting.terminal import Terminal
from raybias.reporting.tracker import Tracker
from raybias.results import layout
from raybias.results.building import build_results, check_one_method
from raybias.results.records import SweepResult
from raybias.results.trials import Trial, load_trials
from raybias.sweep.capacity import Capacity
from raybias.sweep.executor import Executor
from raybias.sweep.folder import check_unchanged, claim_for_new_sweep, continue_method, describe
from raybias.sweep.inputs import check_inputs, store_inputs
from raybias.sweep.mlflow_login import open_tracker, without_credentials
from raybias.sweep.outputs import as_warning, hand_over
from raybias.sweep.plan import Plan, make_plan
from raybias.sweep.repairing import set_damage_aside
from raybias.sweep.request import ClaimedSweep, Request, saying_how_to_resume
from raybias.sweep.retrieval import score_retrieval
from raybias.sweep.run import SweepRun
from raybias.sweep.sizing import Sizing, fit
from raybias.sweep.tracking import SweepTracking
from raybias.version import code_version, git_commit

# How long to wait for an MLflow store that takes nothing.
_PATIENCE_AT_THE_END, _PATIENCE_WHEN_STOPPING = 120, 3
LEAKING_CUT = (
    "this sweep began with a vocabulary that was cut to its val and test answers too, which flatters its scores; "
    "start a new one for figures to publish"
)


@dataclass(frozen=True)
class Ending:
    """Where a finished sweep's results are."""

    out: Location
    store: str  # MLflow's URI
    result_grid: Any  # what the executor returned


def sweep_here(terminal: Terminal, request: Request, executor: Executor) -> Ending:
    """Runs a sweep with this process as its driver."""
    started = time.monotonic() - request.seconds_spent
    with closing(executor):
        capacity = executor.capacity(terminal.say)
        with (
            request.claimed(capacity.is_gpu_cluster) as sweep,
            saying_how_to_resume(request.resume_command(sweep.out), sweep.out / layout.MANIFEST),
        ):
            ending = drive(terminal, executor, capacity, sweep, started)
    if request.concludes:
        _show_paths(terminal, ending.out, how_to_open(ending.store))
    return ending


def _show_paths(terminal: Terminal, out: Location, mlflow: str) -> None:
    left = {"Report": layout.REPORT, "Model": layout.MODEL, "Results": layout.RESULTS, "Plot": layout.PLOT}
    for label, name in left.items():
        if (out / name).is_file() or names_in(out / name):
            terminal.say(f"{label:9}{out / name}")
    terminal.say(f"MLflow   {mlflow}")


def _fit_to_folder(plan: Plan, capacity: Capacity, out: Location, resume: bool) -> Sizing:
    if not resume:
        return fit(plan, capacity)
    manifest = layout.read_manifest(out)
    continue_method(plan, manifest)
    sizing = fit(plan, capacity, manifest["settings"]["resources.workers"])
    check_unchanged(out, manifest, describe(sizing.plan))
    return sizing


def check_hopeful(sizing: Sizing) -> None:
    """Refuses a sweep whose trials are far too large for the GPUs."""
    if sizing.hopeless:
        raise InputError(f"{sizing.warnings[0]}. To try all the same, set resources.workers")


def drive(terminal: Terminal, executor: Executor, capacity: Capacity, sweep: ClaimedSweep, started: float) -> Ending:
    """Runs a sweep in a folder that the caller has claimed. `started` is on the monotonic clock."""
    settings, out, resume, concludes = sweep.settings, sweep.out, sweep.resume, sweep.concludes
    terminal.say(sweep.headline(capacity), "bold")
    sizing = _fit_to_folder(make_plan(settings, recipe_files=sweep.recipe_files), capacity, out, resume)
    check_hopeful(sizing)
    plan = sizing.plan
    if not resume:
        refuse_spoiled(plan.corpus, settings.corpus)
    for source in plan.sources.values():
        # On several nodes each downloads for itself, and a small head has no use for the weights.
        if len(capacity.nodes) == 1 or not source.revision:
            source.fetch_weights()
    if resume:
        check_inputs(out)
        set_damage_aside(plan, out, terminal.say)
        check_one_method(
            {"this sweep": plan.task.method_version} | {t.name: t.method_version for t in load_trials(out)}
        )
    executor.check_nodes(plan, capacity, out, terminal.say)
    tracker = open_tracker(terminal, settings.tracking, out)
    executor.start()
    plan.task.mapper = executor.map
    if not resume:
        _prepare_folder(plan, sweep, executor, str(capacity), tracker.uri)

    with terminal.log_kept_at(out / layout.LOG):
        manifest, tracking = layout.read_manifest(out), SweepTracking(tracker, out)
        started -= manifest["seconds"]  # those spent before a resume
        _introduce(terminal, manifest, sizing, out)
        tracking.open()
        try:
            trials, result_grid = _run_trials(terminal, executor, sizing, out, tracking)
            results = build_results(plan.settings.spec.results, trials, out, time.monotonic() - started)
            _publish(results, out, tracker, tracking)
            executor.close()  # which leaves the machine's memory to retrieval and the export
            if settings.retrieval and results.ranked:
                terminal.say("Scoring retrieval on the same questions")
                with as_warning(terminal, "retrieval is not scored, and --resume tries again"):
                    results.retrieval = score_retrieval(plan, results, out)
                    results.save(out)
            if concludes:
                show_leaderboard(terminal, results)
            if concludes and results.succeeded:
                hand_over(terminal, out, settings.export)
            _wait_for_mlflow(terminal, tracker, out, _PATIENCE_AT_THE_END)
        except BaseException as error:
            terminal.log(traceback.format_exc())
            tracking.close("failed" if isinstance(error, Exception) else "interrupted")
            _wait_for_mlflow(terminal, tracker, out, _PATIENCE_WHEN_STOPPING)
            raise
        finally:
            with suppress(OSError):  # a full disk may be why we stop
                layout.write_manifest(out, manifest | {"seconds": time.monotonic() - started})
    if not results.succeeded:
        raise RunError(f"no recipe finished; the full errors are in {out / layout.LOG}")
    searched = [trial for trial in trials if trial.chosen_by not in ("match", "rerun")]
    if len(searched) < plan.search.trials and plan.search.is_exhausted(searched):
        terminal.say(f"The search space holds nothing beyond these {len(searched)} trials.")
    terminal.say(f"\nDone in {duration(time.monotonic() - started)}.")
    return Ending(out, tracker.uri, result_grid)


def _prepare_folder(plan: Plan, sweep: ClaimedSweep, executor: Executor, machine: str, store: str) -> None:
    """Writes the corpus, its tokens and the manifest. Whatever was in the folder stays until all are ready."""
    out = sweep.out
    with new_folder(claim_for_new_sweep(sweep.settings, out, sweep.overwrite)) as scratch:
        if isinstance(plan.corpus, SynthLang):
            # A sweep that takes over all its trials ends at once, and Ray may abort if Ray Data is still closing.
            save_people(plan.corpus, scratch / layout.CORPUS, map if plan.settings.search.reuse else executor.map)
            corpus = load_corpus(scratch / layout.CORPUS)
        else:
            assert isinstance(plan.corpus, Corpus)
            corpus = plan.corpus
            save_corpus(corpus, scratch / layout.CORPUS, {"copy_of": plan.settings.corpus})
        notes = store_inputs(plan, corpus, scratch)
        identity = {"id": uuid.uuid4().hex, "name": out.resolve().name, "started": time.time(), "seconds": 0.0}
        facts = {
            "preset": sweep.preset,
            "machine": machine,
            "corpus": corpus.summary(),
            "notes": notes,
            "store": without_secrets(store),
        }
        code = {"version": code_version(), "commit": git_commit()}
        layout.write_manifest(scratch, identity | describe(plan) | facts | {"code": code})


def _introduce(terminal: Terminal, manifest: dict[str, Any], sizing: Sizing, out: Location) -> None:
    terminal.say(f"Corpus: {corpus_line(manifest['corpus'])}")
    for note in manifest["notes"]:
        terminal.say(f"Note: {note}")
    if manifest["code"]["version"] != code_version():
        terminal.say(f"Note: the sweep began under raybias {manifest['code']['version']}, and this is {code_version()}")
    if sizing.plan.task.method_version == 1 and sizing.plan.settings.encoding.cut_vocabulary:
        terminal.say(f"Warning: {LEAKING_CUT}", "yellow")
    for warning in sizing.warnings:
        terminal.say(f"Warning: {warning}", "yellow")
    search = sizing.plan.search
    reruns = f" and {search.most_reruns} reruns" if search.most_reruns else ""
    terminal.say(f"{search.trials} trials{reruns}, {sizing}, into {out}")


def _run_trials(
    terminal: Terminal, executor: Executor, sizing: Sizing, out: Location, tracking: SweepTracking
) -> tuple[list[Trial], Any]:
    search = sizing.plan.search
    with SweepProgress(terminal, search.trials + search.most_reruns, sizing.concurrent) as progress:
        run = SweepRun(sizing, out, tracking, progress)
        try:
            return run.trials, executor.run_jobs(run, sizing.concurrent, out)
        finally:
            run.abandon()


def _publish(results: SweepResult, out: Location, tracker: Tracker, tracking: SweepTracking) -> None:
    tracker.flush(_PATIENCE_WHEN_STOPPING)
    results.mlflow_run_id = tracker.run_id(tracking.key)
    for trial in results.trials:
        trial.mlflow_run_id = tracker.run_id(tracking.key_of(trial.name))
    results.save(out)
    if results.best or results.best_apart:
        write_bytes(out / layout.PLOT, plot_by_position(results))
    tracking.close("finished" if results.succeeded else "failed", results)


def _wait_for_mlflow(terminal: Terminal, tracker: Tracker, out: Location, patience: float) -> None:
    if tracker.outage and patience > _PATIENCE_WHEN_STOPPING:
        terminal.say(f"Waiting up to {duration(patience)} for MLflow")
    if not tracker.flush(patience) or tracker.refusal:
        cause = tracker.outage or tracker.refusal or "it was too slow"
        command = command_line("ui", str(out), "--uri", without_credentials(tracker.uri))
        terminal.say(f"Warning: MLflow lacks part of this sweep ({cause}). To send the rest: {command}", "yellow")
