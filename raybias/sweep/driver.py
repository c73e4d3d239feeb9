"""A sweep from start to end: connect, check, prepare the folder, run the trials, show the results."""

import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from raybias.corpus.people import save_people
from raybias.corpus.records import Corpus
from raybias.corpus.store import load_corpus, save_corpus
from raybias.corpus.synthlang import SynthLang
from raybias.errors import InputError, RunError
from raybias.io.destinations import Claim, new_folder
from raybias.io.storage import Location, write_bytes, write_json
from raybias.ray_backend import capacity as machines
from raybias.ray_backend.cluster import connected, running_cluster
from raybias.ray_backend.credentials import for_workers
from raybias.ray_backend.data import ray_map
from raybias.ray_backend.node_checks import check_nodes
from raybias.reporting.corpus_view import corpus_line
from raybias.reporting.leaderboard import show_leaderboard
from raybias.reporting.mlflow_uri import command_line, how_to_open, without_secrets
from raybias.reporting.plot import plot_by_position
from raybias.reporting.progress import SweepProgress, duration
from raybias.reporting.terminal import QuietTerminal, Terminal
from raybias.reporting.tracker import Tracker
from raybias.results import layout
from raybias.results.building import build_results, check_one_method, succeeded
from raybias.results.trials import Trial, load_trials
from raybias.sweep.capacity import Capacity
from raybias.sweep.folder import check_unchanged, claim_for_new_sweep, claimed_folder, describe
from raybias.sweep.inputs import check_inputs, store_inputs
from raybias.sweep.outputs import hand_over
from raybias.sweep.plan import Plan, make_plan
from raybias.sweep.request import Request, saying_how_to_resume
from raybias.sweep.run import SweepRun
from raybias.sweep.settings import SweepSettings
from raybias.sweep.sizing import Sizing, fit
from raybias.sweep.tracking import SweepTracking
from raybias.version import METHOD_VERSION, code_version, git_commit

# How long to wait for an MLflow store that takes nothing.
_PATIENCE_AT_THE_END, _PATIENCE_WHEN_STOPPING = 120, 3


@dataclass(frozen=True)
class Site:
    """Where a sweep runs."""

    capacity: Capacity
    local_ray: ExitStack | None  # takes the Ray that the sweep starts, once its input is known to be good


@contextmanager
def found_site(terminal: Terminal | None) -> Iterator[Site]:
    """Joins the running cluster, if there is one. With a terminal to say so on, waits for its listed machines."""
    address = running_cluster()
    with ExitStack() as ray_running:
        if address:
            ray_running.enter_context(connected(address))
            yield Site(machines.of_cluster(address, terminal.say if terminal else None), None)
        else:
            yield Site(machines.of_this_machine(), ray_running)


def first_line(preset: str, settings: SweepSettings, machine: object) -> str:
    return f"raybias: preset {preset}, model {settings.model}, {machine}"


def sweep_here(terminal: QuietTerminal, request: Request) -> None:
    started = time.monotonic()
    with found_site(terminal) as site:
        preset, settings = request.choose(site.capacity.has_gpus and not site.local_ray)
        with (
            claimed_folder(settings, request.out, resume=request.resume, overwrite=request.overwrite) as out,
            saying_how_to_resume(request.resume_command(preset, out), out / layout.MANIFEST),
        ):
            uri = run_sweep(
                terminal,
                site,
                preset,
                settings,
                out,
                request.resume,
                started,
                None,
                request.concludes,
                request.overwrite,
            )
    if request.concludes:
        show_paths(terminal, out, how_to_open(uri))


def show_paths(terminal: Terminal, out: Location, mlflow: str) -> None:
    left = {"Report": layout.REPORT, "Model": layout.MODEL, "Results": layout.RESULTS, "Plot": layout.PLOT}
    for label, name in left.items():
        if (out / name).exists():
            terminal.say(f"{label:9}{out / name}")
    terminal.say(f"MLflow   {mlflow}")


def fit_to_folder(plan: Plan, capacity: Capacity, out: Location, resume: bool) -> Sizing:
    if not resume:
        return fit(plan, capacity)
    manifest = layout.read_manifest(out)
    sizing = fit(plan, capacity, manifest["settings"]["resources.workers"])
    check_unchanged(out, manifest, describe(sizing.plan))
    return sizing


def check_hopeful(sizing: Sizing) -> None:
    if sizing.hopeless:
        raise InputError(f"{sizing.warnings[0]}. To try all the same, set resources.workers")


def run_sweep(
    terminal: QuietTerminal,
    site: Site,
    preset: str,
    settings: SweepSettings,
    out: Location,
    resume: bool,
    started: float,
    recipe_files: Mapping[str, str] | None = None,
    concludes: bool = True,
    overwrite: bool = False,
) -> str:
    """Runs in a folder that the caller has claimed, and returns the URI of the MLflow store."""
    terminal.say(first_line(preset, settings, site.capacity), "bold")
    sizing = fit_to_folder(make_plan(settings, recipe_files=recipe_files), site.capacity, out, resume)
    check_hopeful(sizing)
    plan = sizing.plan
    for source in plan.sources.values():
        # On several nodes each downloads for itself, and a small head has no use for the weights.
        if len(site.capacity.nodes) == 1 or not source.revision:
            source.fetch_weights()
    if resume:
        check_inputs(plan, out)
        check_one_method({"this release": METHOD_VERSION} | {t.name: t.method_version for t in load_trials(out)})
    if len(site.capacity.nodes) > 1:
        check_nodes(plan, site.capacity, out, terminal.say)
    tracker = Tracker(settings.tracking)
    if site.local_ray:
        site.local_ray.enter_context(connected(None))
    if not resume:
        _prepare_folder(plan, claim_for_new_sweep(settings, out, overwrite), str(site.capacity), tracker.uri)

    with terminal.log_kept_at(out / layout.LOG):
        manifest, tracking = layout.read_manifest(out), SweepTracking(tracker, out)
        _introduce(terminal, manifest, sizing, out)
        tracking.open()
        try:
            trials = _run_trials(terminal, sizing, out, tracking)
            results = build_results(plan.settings, trials, out, manifest["seconds"] + time.monotonic() - started)
            _publish(results, out, tracker, tracking)
            # Not sooner: just after Tune has stopped its actors, Ray 2.61's shutdown can end this process.
            if site.local_ray:
                site.local_ray.close()
            if concludes:
                show_leaderboard(terminal, results)
            if concludes and succeeded(results):
                hand_over(terminal, out, settings.export)
            _wait_for_mlflow(terminal, tracker, out, _PATIENCE_AT_THE_END)
        except BaseException as error:
            tracking.close("failed" if isinstance(error, Exception) else "interrupted")
            _wait_for_mlflow(terminal, tracker, out, _PATIENCE_WHEN_STOPPING)
            raise
        finally:
            with suppress(OSError):  # a full disk may be why we stop
                layout.write_manifest(out, manifest | {"seconds": manifest["seconds"] + time.monotonic() - started})
    if not succeeded(results):
        raise RunError(f"no recipe finished; the full errors are in {out / layout.LOG}")
    if (searched := sum(trial.chosen_by not in ("match", "rerun") for trial in trials)) < plan.search.trials:
        terminal.say(f"The search space holds nothing beyond these {searched} trials.")
    terminal.say(f"\nDone in {duration(results['seconds'])}.")
    return tracker.uri


def _prepare_folder(plan: Plan, claim: Claim, machine: str, store: str) -> None:
    """Until the corpus is built and tokenized, whatever was in the folder stays as it was."""
    out = claim.folder
    with new_folder(claim) as scratch:
        if isinstance(plan.corpus, SynthLang):
            # A sweep that takes over all its trials ends at once, and Ray may abort if Ray Data is still closing.
            save_people(plan.corpus, scratch / layout.CORPUS, map if plan.settings.search.reuse else ray_map)
            corpus = load_corpus(scratch / layout.CORPUS)
        else:
            assert isinstance(plan.corpus, Corpus)
            corpus = plan.corpus
            save_corpus(corpus, scratch / layout.CORPUS, {"copy_of": plan.settings.corpus})
        inputs = store_inputs(plan, corpus, scratch)
        identity = {"id": uuid.uuid4().hex, "name": out.resolve().name, "started": time.time(), "seconds": 0.0}
        facts = {"machine": machine, "corpus": corpus.summary(), **inputs, "store": without_secrets(store)}
        code = {"version": code_version(), "commit": git_commit()}
        layout.write_manifest(scratch, identity | describe(plan) | facts | {"code": code})


def _introduce(terminal: Terminal, manifest: dict[str, Any], sizing: Sizing, out: Location) -> None:
    terminal.say(f"Corpus: {corpus_line(manifest['corpus'])}")
    for note in manifest["notes"]:
        terminal.say(f"Note: {note}")
    if manifest["code"]["version"] != code_version():
        terminal.say(f"Note: the sweep began under raybias {manifest['code']['version']}, and this is {code_version()}")
    for warning in sizing.warnings:
        terminal.say(f"Warning: {warning}", "yellow")
    search = sizing.plan.search
    reruns = f" and {search.most_reruns} reruns" if search.most_reruns else ""
    terminal.say(f"{search.trials} trials{reruns}, {sizing}, into {out}")


def _run_trials(terminal: Terminal, sizing: Sizing, out: Location, tracking: SweepTracking) -> list[Trial]:
    from raybias.ray_backend.tuning import run_trials

    search = sizing.plan.search
    with SweepProgress(terminal, search.trials + search.most_reruns, sizing.concurrent) as progress:
        run = SweepRun(sizing.plan, out, tracking, progress)
        try:
            run_trials(run, sizing.concurrent, for_workers(out))
        finally:
            run.abandon()
    return run.trials


def _publish(results: dict[str, Any], out: Location, tracker: Tracker, tracking: SweepTracking) -> None:
    tracker.flush(_PATIENCE_WHEN_STOPPING)
    results["mlflow_run_id"] = tracker.run_id(tracking.key)
    for trial in results["trials"]:
        trial["mlflow_run_id"] = tracker.run_id(tracking.key_of(trial["name"]))
    write_json(out / layout.RESULTS, results)
    if results["best"] or results["best_apart"]:
        write_bytes(out / layout.PLOT, plot_by_position(results))
    tracking.close("finished" if succeeded(results) else "failed", results)


def _wait_for_mlflow(terminal: Terminal, tracker: Tracker, out: Location, patience: float) -> None:
    if tracker.outage and patience > _PATIENCE_WHEN_STOPPING:
        terminal.say(f"Waiting up to {duration(patience)} for MLflow")
    if not tracker.flush(patience) or tracker.refusal:
        cause = tracker.outage or tracker.refusal or "it was too slow"
        command = command_line("ui", str(out), "--uri", tracker.uri)
        terminal.say(f"Warning: MLflow lacks part of this sweep ({cause}). To send the rest: {command}", "yellow")
