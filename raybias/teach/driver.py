"""Writes questions on the documents, and hands the corpus to a sweep."""

import gc
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from raybias import api
from raybias.analysis.sweep import Sweep
from raybias.corpus.default_models import ENCODER
from raybias.corpus.records import Corpus
from raybias.corpus.store import save_corpus
from raybias.hardware.devices import helper_models_on
from raybias.io.cache import default_cache, make_cache_folder, make_private
from raybias.io.hub import find_model
from raybias.io.storage import remove
from raybias.ray_backend.data import spread
from raybias.recipes.chat.base_replies import base_replies
from raybias.reporting.terminal import Terminal
from raybias.results.manifest import read_manifest
from raybias.sweep.folder import claimed_folder, holds_a_sweep, newest_sweep_in
from raybias.sweep.request import Request
from raybias.sweep.resume import check_method, stored_definition
from raybias.sweep.trial.executor import Executor
from raybias.teach import budget
from raybias.teach.choices import models_to_teach
from raybias.teach.plan import Plan, Teaching, choose, in_minutes, make_plan, show_plan
from raybias.teach.questions import KEYWORDS, with_written, written_questions
from raybias.teach.summary import show_summary

_LONG_JOB = 3600  # seconds


def dry_run(terminal: Terminal, asked: Teaching, executor: Executor) -> None:
    """Prints the plan and its time, and writes nothing."""
    choices = choose(terminal, asked, api.known_capacity(asked.cluster, executor))
    with helper_models_on(choices.settings.resources.device):
        show_plan(terminal, make_plan(terminal, asked, choices, locate=False), asked.writer)


def teach(
    terminal: Terminal,
    asked: Teaching,
    executor: Executor,
    on_progress: Callable[[int, int], None],
    confirm: Callable[[str], None],
) -> Sweep:
    """`on_progress` is told how many sentences have their questions. `confirm` may refuse a long job by raising."""
    started, out = time.monotonic(), asked.out
    assert out
    resume = asked.resume and holds_a_sweep(begun := newest_sweep_in(out))
    if resume and not asked.cluster:
        check_method(begun, read_manifest(begun))
    preset, overrides = asked.preset, asked.overrides
    if asked.paths or asked.earlier or not resume:
        capacity = None if resume else api.known_capacity(asked.cluster, executor)
        choices = choose(terminal, asked, capacity, stored_definition(begun).preset if resume else None)
        with (
            claimed_folder(choices.settings, out, resume=resume, overwrite=asked.overwrite, remote=bool(asked.cluster)),
            helper_models_on(choices.settings.resources.device),
        ):
            show_plan(terminal, plan := make_plan(terminal, asked, choices), asked.writer)
            if plan.seconds > _LONG_JOB and not resume:
                confirm(f"this should take about {in_minutes(plan.seconds)}")
            corpus = _stored(_with_questions(terminal, asked, plan, on_progress), asked)
        preset, overrides = choices.preset, (*plan.choices.overrides, f"corpus={corpus}")
    request = Request(preset, overrides, out, resume, asked.overwrite, asked.cluster, shows_results=False)
    sweep = api.run_request(terminal, replace(request, seconds_spent=time.monotonic() - started), executor)
    show_summary(terminal, sweep)
    return sweep


def _with_questions(terminal: Terminal, asked: Teaching, plan: Plan, on_progress: Callable[[int, int], None]) -> Corpus:
    settings, documents = plan.choices.settings, plan.corpus.documents
    for name in () if asked.cluster else models_to_teach(settings, asked.writer):
        find_model(name, kind=None).fetch_weights()  # so that none is found missing only after the training
    terminal.say("Writing questions. They are cached, so running this again goes on from here.")
    wordings = budget.wordings_for(sum(len(document.spans) for document in documents))
    written = written_questions(documents, asked.writer, wordings, spread(None), on_progress)
    if bare := sum(all(question.generator == KEYWORDS for question in own) for own in written.by_sentence):
        terminal.say(
            f"Note: {bare:,} sentence(s) got no written question, so they are asked for only by their own words"
        )
    if settings.recipe.chat and not asked.cluster:  # the sweep then finds them in the cache
        terminal.say("Recording the model's replies to general questions, so that training keeps them.")
        base_replies(find_model(settings.model), settings.encoding.chat_template, spread(None))
    _free_the_gpu()
    return with_written(plan.corpus, written, plan.trained, plan.known)


def _stored(corpus: Corpus, asked: Teaching) -> Path:
    """In the cache, where it outlasts this command, since a sweep on a cluster is resumed from it."""
    folder = default_cache() / "corpora" / corpus.fingerprint
    files = [Path(path).name for path in (*asked.paths, *filter(None, [asked.questions]))]
    make_cache_folder(folder.parent)
    remove(folder)
    save_corpus(corpus, folder, {"files": files, "encoder": ENCODER})
    for path in (folder, *folder.rglob("*")):
        make_private(path)
    return folder


def _free_the_gpu() -> None:
    """The trial is sized for all of its memory, and PyTorch keeps what the models in this process took."""
    import torch

    gc.collect()
    torch.cuda.empty_cache()
