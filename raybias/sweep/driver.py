"""A sweep from start to end: check the input, prepare the folder, run the trials, show the results."""

import os
import time
import traceback
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from raybias.analysis.stored import own_corpus
from raybias.analysis.sweep import Sweep
from raybias.corpus.checks import refuse_spoiled
from raybias.corpus.records import Corpus
from raybias.corpus.store import load_corpus, save_corpus
from raybias.corpus.synthetic.people import save_people
from raybias.corpus.synthetic.synthlang import SynthLang
from raybias.errors import InputError, RunError, Stopped, one_line
from raybias.export.trial_model import memory_to_export
from raybias.hardware.capacity import Capacity, memory_here
from raybias.hardware.devices import helper_models_on
from raybias.io.destinations import new_folder
from raybias.io.file_record import FileRecord
from raybias.io.storage import Location, describe_os_error, names_in, write_bytes
from raybias.reporting.corpus_view import corpus_line
from raybias.reporting.mlflow.tracker import Tracker
from raybias.reporting.mlflow.uri import command_line, how_to_open, without_credentials, without_secrets
from raybias.reporting.plot import plot_by_position
from raybias.reporting.progress import SweepProgress, duration
from raybias.reporting.score_tables import show_leaderboard
from raybias.reporting.terminal import Terminal
from raybias.results import layout
from raybias.results.comparison import build_results
from raybias.results.manifest import Manifest, read_manifest
from raybias.results.ranking import is_searched
from raybias.results.records import SweepResult
from raybias.results.trials import Trial
from raybias.sweep.damage import Shelf, repair
from raybias.sweep.folder import claim_for_new_sweep, replace_earlier, store_of_a_job
from raybias.sweep.outputs import export_best, write_report
from raybias.sweep.planning.inputs import store_inputs
from raybias.sweep.planning.plan import Plan, make_plan
from raybias.sweep.planning.sizing import Sizing, check_hopeful, fit
from raybias.sweep.queue import SweepRun
from raybias.sweep.request import ClaimedSweep, Request, saying_how_to_resume
from raybias.sweep.resume import check_method, check_unchanged, record_growth
from raybias.sweep.retrieval import score_retrieval
from raybias.sweep.tracking import SweepTracking, open_tracker
from raybias.sweep.trial.executor import Executor
from raybias.version import code_version, git_commit

# How long to wait for an MLflow store that takes nothing.
_PATIENCE_AT_THE_END, _PATIENCE_WHEN_STOPPING = 120, 3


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
            helper_models_on(sweep.settings.resources.device),
        ):
            ending = drive(terminal, executor, capacity, sweep, started)
    if request.concludes and request.shows_results:
        _show_paths(terminal, ending.out, how_to_open(ending.store))
    return ending


def _show_paths(terminal: Terminal, out: Location, mlflow: str) -> None:
    left = {"Report": layout.REPORT, "Model": layout.MODEL, "Results": layout.RESULTS, "Plot": layout.PLOT}
    for label, name in left.items():
        if (out / name).is_file() or names_in(out / name):
            terminal.say(f"{label:9}{out / name}")
    terminal.say(f"MLflow   {mlflow}")


def drive(terminal: Terminal, executor: Executor, capacity: Capacity, sweep: ClaimedSweep, started: float) -> Ending:
    """Runs a sweep in a folder that the caller has claimed. `started` is on the monotonic clock."""
    out = sweep.out
    terminal.say(sweep.headline(capacity), "bold")
    sizing = _checked(terminal, capacity, sweep)
    plan = sizing.plan
    executor.check_nodes(plan, capacity, out, terminal.say)
    tracker = open_tracker(terminal, store_of_a_job(sweep.settings.tracking, out), out)
    executor.start()
    plan.task.mapper = executor.map
    if sweep.resume:
        record_growth(out, plan.definition, _model_folders(plan, out))
    else:
        _prepare_folder(plan, sweep, executor, str(capacity), tracker.uri)
    with terminal.log_kept_at(out / layout.LOG):
        manifest, tracking = read_manifest(out), SweepTracking(tracker, out)
        started -= manifest.seconds  # those spent before a resume
        _introduce(terminal, manifest, sizing, out)
        tracking.open()
        try:
            trials, result_grid = _run_trials(terminal, executor, sizing, out, tracking)
            results = build_results(plan.settings.spec.results, trials, out, time.monotonic() - started)
            _publish(results, out, tracker, tracking)
            executor.close()  # which leaves the machine's memory to retrieval and the export
            lacking = _conclude(terminal, plan, results, sweep)
            _wait_for_mlflow(terminal, tracker, out, _PATIENCE_AT_THE_END)
        except BaseException as error:
            terminal.log(traceback.format_exc())
            tracking.close("failed" if isinstance(error, Exception) else "interrupted")
            _wait_for_mlflow(terminal, tracker, out, _PATIENCE_WHEN_STOPPING)
            raise
        finally:
            with suppress(OSError):  # a full disk may be why we stop
                manifest.model_copy(update={"seconds": time.monotonic() - started}).save(out)
    kept = f"\nThe earlier sweep in {layout.home_of(out)} is as it was." * (layout.home_of(out) != out)
    if not results.succeeded:
        raise RunError(f"no recipe finished; the full errors are in {out / layout.LOG}{kept}")
    if lacking:
        raise Stopped("\n".join(lacking) + kept)
    searched = [trial for trial in trials if is_searched(trial)]
    if len(searched) < plan.search.trials and plan.search.is_exhausted(searched):
        terminal.say(f"The search space holds nothing beyond these {len(searched)} trials.")
    home = replace_earlier(out)
    terminal.say(f"\nDone in {duration(time.monotonic() - started)}.")
    return Ending(home, tracker.uri, result_grid)


def _checked(terminal: Terminal, capacity: Capacity, sweep: ClaimedSweep) -> Sizing:
    """Plans the sweep, and refuses all that can be refused before it trains."""
    out, earlier = sweep.out, read_manifest(sweep.out) if sweep.resume else None
    if earlier:
        check_method(out, earlier)
    plan = make_plan(sweep.settings, recipe_files=sweep.recipe_files, resumed=out if earlier else None)
    sizing = fit(plan, capacity, earlier.settings["resources.workers"] if earlier else None)
    check_hopeful(sizing)
    for variant in plan.variants(["model", "training.init"]):
        source = plan.sources[variant.model]
        if variant.export and sweep.concludes and memory_to_export(variant, source) > memory_here()[0]:
            raise InputError(f"model {variant.model}: is too large to export on this machine; set export=false")
        # On several nodes each downloads for itself, and a small head has no use for the weights.
        if variant.training.init == "pretrained" and (len(capacity.nodes) == 1 or not source.revision):
            source.fetch_weights()
    if earlier:
        check_unchanged(out, earlier, sizing.plan.definition)
        own_corpus(out)
        repair(sizing.plan, out, Shelf(out, terminal.say))
    else:
        refuse_spoiled(plan.corpus, sweep.settings.corpus)
    return sizing


def _conclude(terminal: Terminal, plan: Plan, results: SweepResult, sweep: ClaimedSweep) -> list[str]:
    """Makes what follows from the scores. One output's failure does not stop the others; returns what is lacking."""
    out, lacking = sweep.out, []

    @contextmanager
    def making(what: str, *command: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            terminal.log(traceback.format_exc())
            cause = describe_os_error(error) if isinstance(error, OSError) else one_line(error)
            again = f"\nTo make it elsewhere: {command_line(*command)}" if command else ""
            lacking.append(f"{what}: {error if isinstance(error, InputError) else cause}{again}")

    if plan.settings.retrieval and results.ranked:
        terminal.say("Scoring retrieval on the same questions")
        with making("retrieval is not scored"):
            results.retrieval, results.assisted = score_retrieval(plan, results, out)
            results.save(out)
    if shown := sweep.concludes and (sweep.shows_results or not results.succeeded):
        show_leaderboard(terminal, results)
    if shown and results.best:
        with making("there is no advice"):
            terminal.say(f"\n{Sweep(out).advice.text}\n", "bold")
    if sweep.concludes and results.succeeded:
        with making("the report is not written", "report", str(out), "--out", "FILE"):
            write_report(out, terminal.say)
        if plan.settings.export:
            with making("the best model is not exported", "export", str(out), "--out", "DIR"):
                export_best(out)
    return lacking


def _prepare_folder(plan: Plan, sweep: ClaimedSweep, executor: Executor, machine: str, store: str) -> None:
    """Writes the corpus, its tokens and the manifest: all or none."""
    out, home = sweep.out, layout.home_of(sweep.out).resolve()
    with new_folder(claim_for_new_sweep(out)) as scratch:
        if isinstance(plan.corpus, SynthLang):
            # A sweep that takes over all its trials ends at once, and Ray may abort if Ray Data is still closing.
            save_people(plan.corpus, scratch / layout.CORPUS, map if plan.settings.search.reuse else executor.map)
            corpus = load_corpus(scratch / layout.CORPUS)
        else:
            assert isinstance(plan.corpus, Corpus)
            corpus = plan.corpus
            save_corpus(corpus, scratch / layout.CORPUS, {"copy_of": plan.settings.corpus})
        notes = store_inputs(plan, corpus, scratch)
        Manifest(
            **dict(plan.definition) | {"preset": sweep.preset, "corpus": corpus.summary()},
            id=uuid.uuid4().hex,
            name=home.name,
            started=time.time(),
            seconds=0.0,
            machine=machine,
            notes=notes,
            store=without_secrets(store),
            code={"version": code_version(), "commit": git_commit()},
            model_folders=_model_folders(plan, out),
        ).save(scratch)
        FileRecord(scratch).update({layout.LOG: None})


def _model_folders(plan: Plan, out: Location) -> dict[str, list[str]]:
    home, own = str(layout.home_of(out).resolve()), {name: s.name for name, s in plan.sources.items() if not s.revision}
    return {name: [os.path.relpath(path, home), path] for name, path in own.items()}


def _introduce(terminal: Terminal, manifest: Manifest, sizing: Sizing, out: Location) -> None:
    terminal.say(f"Corpus: {corpus_line(manifest.corpus)}")
    for note in manifest.notes:
        terminal.say(f"Note: {note}")
    if manifest.code["version"] != code_version():
        terminal.say(f"Note: the sweep began under raybias {manifest.code['version']}, and this is {code_version()}")
    for warning in sizing.warnings:
        terminal.say(f"Warning: {warning}", "yellow")
    search = sizing.plan.search
    reruns = f" and {search.most_reruns} further run(s)" if search.most_reruns else ""
    terminal.say(f"{search.trials} trial(s){reruns}, {sizing}, into {layout.home_of(out)}")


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
        with FileRecord(out).writing(layout.PLOT) as path:
            write_bytes(path, plot_by_position(results))
    tracking.close("finished" if results.succeeded else "failed", results)


def _wait_for_mlflow(terminal: Terminal, tracker: Tracker, out: Location, patience: float) -> None:
    if tracker.outage and patience > _PATIENCE_WHEN_STOPPING:
        terminal.say(f"Waiting up to {duration(patience)} for MLflow")
    if not tracker.flush(patience) or tracker.refusal:
        cause = tracker.outage or tracker.refusal or "it was too slow"
        command = command_line("ui", str(layout.home_of(out)), "--uri", without_credentials(tracker.uri))
        terminal.say(f"Warning: MLflow lacks part of this sweep ({cause}). To send the rest: {command}", "yellow")
