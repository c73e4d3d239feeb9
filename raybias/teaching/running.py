"""Imports the documents, writes questions on them, and hands the corpus to a sweep."""

import gc
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from raybias import api
from raybias.corpus.default_models import ENCODER, WRITER
from raybias.corpus.importer import Importer
from raybias.corpus.questions.endpoint import default_cache
from raybias.corpus.records import Corpus
from raybias.corpus.store import LAYOUT, save_corpus
from raybias.corpus.text.words import words
from raybias.errors import InputError
from raybias.io.destinations import claim_folder, holds
from raybias.io.hub import find_model
from raybias.io.storage import Location, resolved
from raybias.ray_backend.data import spread
from raybias.reporting.progress import duration
from raybias.reporting.terminal import Terminal
from raybias.results import layout
from raybias.scoring.trained_on import TrainedOn
from raybias.sweep import missed
from raybias.sweep.executor import Executor
from raybias.sweep.finished import Sweep
from raybias.sweep.folder import claimed_folder
from raybias.sweep.presets import load_settings
from raybias.sweep.request import Request
from raybias.sweep.settings import SweepSettings
from raybias.tasks.recall.writing_conversation import base_conversation
from raybias.teaching import budget
from raybias.teaching.questions import KEYWORDS, with_written, written_questions
from raybias.training.settings import Training

_ON_A_CPU, _ON_A_GPU = "teach", "teach-gpu"


@dataclass(frozen=True)
class Teaching:
    """What the user asked for."""

    paths: Sequence[str]
    questions: str | None
    out: Location
    earlier: Location | None = None  # the output of the `teach` to go on from
    preset: str | None = None
    overrides: tuple[str, ...] = ()
    resume: bool = False
    overwrite: bool = False
    cluster: str | None = None
    encoding: str | None = None
    writer: str = WRITER
    allow_omissions: bool = False


def teach(terminal: Terminal, asked: Teaching, executor: Executor, on_progress: Callable[[int, int], None]) -> Sweep:
    """`on_progress` is told how many sentences have their questions."""
    started = time.monotonic()
    resume = asked.resume and any(holds(asked.out, name) for name in (layout.MANIFEST, layout.REMOTE))
    if resume and not (asked.paths or asked.earlier):
        request = Request(asked.preset, asked.overrides, asked.out, True, asked.overwrite, asked.cluster)
        return api.run_request(terminal, request, executor)
    if not (asked.paths or asked.earlier):
        raise InputError("name the documents to teach, as in `raybias teach handbook.md --out DIR`")
    earlier = _earlier(asked.earlier) if asked.earlier else None
    capacity = api.known_capacity(asked.cluster, executor)
    suited = _ON_A_GPU if capacity and capacity.has_gpus else _ON_A_CPU
    preset = asked.preset or (earlier.manifest["preset"] if earlier else suited)
    start = [f"model={resolved(earlier.out) / layout.MODEL}"] if earlier else []
    settings = load_settings(preset, (*start, *asked.overrides))
    if settings.corpus or settings.task != "recall":
        raise InputError("teach builds its own corpus, for a causal model; to choose those, use `raybias sweep`")
    with claimed_folder(settings, asked.out, resume=resume, overwrite=asked.overwrite, remote=bool(asked.cluster)):
        terminal.say("Reading the documents")
        corpus, trained = _imported(terminal, asked, earlier), TrainedOn.of_model(find_model(settings.model))
        corpus = _without_trained(terminal, corpus, trained)
        sentences = [sentence for document in corpus.documents for sentence in document.sentences]
        learned = missed.learned(earlier).intersection(sentences) if earlier else set()
        if earlier:
            _compare(terminal, earlier, sentences, learned)
        values = settings.flat()
        if settings.training.steps == Training().steps and not any(map(values.get, settings.spec.budget_keys)):
            new = sum(sentence not in learned for sentence in sentences)
            steps = budget.steps_for(new, len(sentences) - new, settings.training.batch_size, bool(earlier))
            start.append(f"training.steps={steps}")
        _introduce(terminal, asked, corpus, load_settings(preset, (*start, *asked.overrides)), earlier)
        wordings = budget.wordings_for(len(sentences))
        written = written_questions(corpus.documents, asked.writer, wordings, spread(None), on_progress)
        corpus = with_written(corpus, written, trained, learned)
        if settings.recipe.chat and not (asked.cluster or earlier):  # the sweep then finds them in the cache
            terminal.say("Recording the model's replies to general questions, so that training keeps them.")
            base_conversation(find_model(settings.model), settings.encoding.chat_template, spread(None))
        _free_the_gpu()
    if bare := sum(all(question.generator == KEYWORDS for question in own) for own in written.by_sentence):
        terminal.say(
            f"Note: {bare:,} sentence(s) got no written question, so they are asked for only by their own words"
        )
    # It outlasts this command, since a sweep on a cluster is resumed from it.
    folder = default_cache() / "corpora" / corpus.fingerprint
    files = [Path(path).name for path in (*asked.paths, *filter(None, [asked.questions]))]
    save_corpus(corpus, claim_folder(folder, LAYOUT, overwrite=True), {"files": files, "encoder": ENCODER})
    overrides = (*start, *asked.overrides, f"corpus={folder}")
    request = Request(preset, overrides, asked.out, resume, asked.overwrite, asked.cluster)
    return api.run_request(terminal, replace(request, seconds_spent=time.monotonic() - started), executor)


def _free_the_gpu() -> None:
    """The trial is sized for all of its memory, and PyTorch keeps what the models in this process took."""
    import torch

    gc.collect()
    torch.cuda.empty_cache()


def _earlier(folder: Location) -> Sweep:
    sweep = Sweep(folder)
    if not (sweep.manifest["settings"].get("recipe.chat") and isinstance(folder, Path) and sweep.corpus):
        raise InputError(f"--from {folder}: is not a folder on this machine that `raybias teach` trained a model in")
    if not holds(folder / layout.MODEL, "config.json"):
        raise InputError(f"--from {folder}: has no {layout.MODEL} yet; finish it with --resume")
    return sweep


def _imported(terminal: Terminal, asked: Teaching, earlier: Sweep | None) -> Corpus:
    kept = earlier and earlier.corpus
    if kept:
        kept = replace(kept, questions=tuple(q for q in kept.questions_in("test") if not q.generator))
    importer = Importer(encoder=ENCODER, note=lambda note: terminal.say(f"Note: {note}"), encoding=asked.encoding)
    importer = replace(importer, allow_omissions=asked.allow_omissions)
    return importer.run(asked.paths, [(asked.questions, "test")] if asked.questions else (), kept or None)


def _without_trained(terminal: Terminal, corpus: Corpus, trained: TrainedOn) -> Corpus:
    unseen = trained.unseen(corpus, corpus.questions)
    if seen := [question.text for question in corpus.questions if question not in unseen]:
        terminal.say(f"Note: the model was trained on these questions, so they are not scored: {' '.join(seen)}")
    return replace(corpus, questions=tuple(unseen))


def _compare(terminal: Terminal, earlier: Sweep, sentences: Sequence[str], learned: set[str]) -> None:
    gone = missed.learned(earlier).difference(sentences)
    if learned.issuperset(sentences) and not gone:
        raise InputError(f"--from {earlier.out}: its model has learned every sentence, so there is nothing to teach")
    if gone:
        terminal.say(
            f"Note: {len(gone):,} learned sentence(s) are no longer in the documents. The model may still recite "
            "them, which `raybias ask` flags. To be rid of them for certain, teach without --from."
        )


def _introduce(
    terminal: Terminal, asked: Teaching, corpus: Corpus, settings: SweepSettings, earlier: Sweep | None
) -> None:
    sentences = [sentence for document in corpus.documents for sentence in document.sentences]
    count = sum(len(words(sentence)) for sentence in sentences)
    located = sum(question.position is not None for question in corpus.questions)
    terminal.say(f"{len(corpus.documents):,} passage(s), {len(sentences):,} sentences, {count:,} words.")
    terminal.say(
        f"Your {len(corpus.questions):,} question(s) are the test, and are never trained on; {located:,} are located."
        if corpus.questions
        else "With no --questions, the test is questions that a model wrote. That is easier than people's questions."
    )
    before = [text for d in earlier.corpus.documents for text in d.sentences] if earlier and earlier.corpus else []
    cached = before if budget.wordings_for(len(before)) == budget.wordings_for(len(sentences)) else []
    writing, rest = budget.expected_seconds(settings, sentences, set(sentences).difference(cached))
    if any(map(settings.flat().get, settings.spec.budget_keys)):  # its steps are counted once the questions exist
        rest = 0
    total, first = (
        duration(max(60, round(seconds / 60) * 60)).removesuffix(" 0 s") for seconds in (writing + rest, writing)
    )
    expected = f"about {first} for the questions, and then training" if asked.cluster or not rest else f"about {total}"
    terminal.say(f"Expected time: {expected}, after any downloads.", "bold")
    terminal.say(f"Writing questions with {asked.writer}. They are cached, so running this again goes on from here.")
