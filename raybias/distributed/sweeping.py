"""A sweep from start to end: check, connect, prepare the folder, run the trials, show the results."""

import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from raybias.corpus.records import Corpus
from raybias.corpus.store import save_corpus
from raybias.corpus.synthlang import SynthLang
from raybias.distributed.capacity import Capacity
from raybias.distributed.cluster import connected, running_cluster
from raybias.errors import RunError
from raybias.reporting.corpus_view import corpus_line
from raybias.reporting.leaderboard import show_leaderboard
from raybias.reporting.plot import plot_by_position
from raybias.reporting.progress import SweepProgress, duration
from raybias.reporting.store import how_to_open
from raybias.reporting.terminal import QuietTerminal, Terminal
from raybias.reporting.tracker import Tracker
from raybias.storage import new_folder, write_json
from raybias.sweep import folder as layout
from raybias.sweep.plan import Plan, make_plan
from raybias.sweep.results import build_results
from raybias.sweep.run import SweepRun
from raybias.sweep.settings import SweepSettings


def first_line(preset: str, settings: SweepSettings, machine: object) -> str:
    return f"raybias: preset {preset}, model {settings.model}, {machine}"


def run_sweep(terminal: QuietTerminal, preset: str, settings: SweepSettings, out: Path, resume: bool) -> None:
    started = time.monotonic()
    address = running_cluster()
    with ExitStack() as ray_running:
        # A local Ray starts only once the input is known to be good. A cluster has to be asked its size.
        if address:
            ray_running.enter_context(connected(address))
        capacity = Capacity.of_cluster(address) if address else Capacity.of_this_machine()
        terminal.say(first_line(preset, settings, capacity), "bold")
        plan = make_plan(settings)
        concurrent = min(capacity.concurrent_trials(settings.resources), plan.search.most_concurrent)
        if resume:
            layout.check_unchanged(plan, out)
        for source in plan.sources.values():
            source.fetch_weights()
        tracker = Tracker(settings.tracking)
        if not address:
            ray_running.enter_context(connected(None))
        if not resume:
            _prepare_folder(plan, out, str(capacity))
        terminal.keep_log_at(out / layout.LOG)

        manifest = layout.read_manifest(out)
        terminal.say(f"Corpus: {corpus_line(manifest['corpus'])}")
        for note in manifest["notes"]:
            terminal.say(f"Note: {note}")
        terminal.say(f"{plan.search.trials} trials, {concurrent} at a time, into {out}")
        tags = {"corpus": manifest["corpus"]["fingerprint"], "machine": str(capacity)}
        parent = tracker.start_sweep(out.resolve().name, manifest["mlflow_run_id"], settings.flat(), **tags)
        if manifest["mlflow_run_id"] not in (None, parent):
            terminal.say("Note: this MLflow store lacks the sweep's earlier runs; it gets only what runs from now on")
        try:
            layout.write_manifest(out, manifest | {"mlflow_run_id": parent})
            run = _run_trials(terminal, plan, out, tracker, concurrent, capacity.uses_cuda(settings.resources))
            ray_running.close()
            results = build_results(settings, run.trials, out, manifest["seconds"] + time.monotonic() - started)
            _publish(results, out, tracker, parent)
        except BaseException as error:
            tracker.end(parent, "failed" if isinstance(error, Exception) else "interrupted")
            raise
        finally:
            seconds = manifest["seconds"] + time.monotonic() - started
            layout.write_manifest(out, manifest | {"mlflow_run_id": parent, "seconds": seconds})

    show_leaderboard(terminal, results)
    if tracker.failure:
        terminal.say(f"Warning: MLflow's runs are incomplete, because it failed: {tracker.failure}", "yellow")
    if not results["best"]:
        raise RunError(f"no recipe finished; the full errors are in {out / layout.LOG}")
    if len(run.trials) < plan.search.trials:
        terminal.say(f"The search space holds nothing beyond these {len(run.trials)} trials.")
    terminal.say(f"\nDone in {duration(results['seconds'])}.")
    terminal.say(f"Results  {out / layout.RESULTS}\nPlot     {out / layout.PLOT}\nMLflow   {how_to_open(tracker.uri)}")


def _prepare_folder(plan: Plan, out: Path, machine: str) -> None:
    """Until the corpus is built and tokenized, whatever was at `out` stays as it was."""
    with new_folder(out) as scratch:
        if isinstance(plan.corpus, SynthLang):
            from raybias.distributed.data import build_synthlang

            corpus = build_synthlang(plan.corpus, scratch / layout.CORPUS)
        else:
            assert isinstance(plan.corpus, Corpus)
            corpus = plan.corpus
            save_corpus(corpus, scratch / layout.CORPUS, {"copy_of": plan.settings.corpus})
        notes = plan.notes + layout.write_tokens(plan, corpus, scratch)
        facts = {"machine": machine, "corpus": corpus.summary(), "notes": notes}
        layout.write_manifest(scratch, layout.describe(plan) | facts | {"mlflow_run_id": None, "seconds": 0.0})


def _run_trials(terminal: Terminal, plan: Plan, out: Path, tracker: Tracker, concurrent: int, cuda: bool) -> SweepRun:
    from raybias.distributed.tuning import run_trials

    with SweepProgress(terminal, plan.search.trials, concurrent) as progress:
        run = SweepRun(plan, out, tracker, progress)
        try:
            run_trials(run, concurrent, cuda, out / layout.RAY)
        finally:
            run.abandon()
    return run


def _publish(results: dict[str, Any], out: Path, tracker: Tracker, parent: str | None) -> None:
    write_json(out / layout.RESULTS, results)
    tracker.attach(parent, out / layout.RESULTS)
    if not results["best"]:
        tracker.end(parent, "failed")
        return
    plot_by_position(results, out / layout.PLOT)
    tracker.attach(parent, out / layout.PLOT)
    tracker.end(parent, "finished", best=results["best"])
