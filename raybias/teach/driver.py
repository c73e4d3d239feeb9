"""Imports the documents, writes questions on them, and hands the corpus to a sweep."""

import gc
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from raybias import api
from raybias.analysis.learned_sentences import Tried, forgotten, learned, missed, tried
from raybias.analysis.sweep import Sweep
from raybias.config.presets import load_settings
from raybias.config.settings import SweepSettings
from raybias.corpus.default_models import AUTO, ENCODER, WRITER
from raybias.corpus.importer import Importer
from raybias.corpus.records import Corpus
from raybias.corpus.store import save_corpus
from raybias.corpus.text.language import require_english
from raybias.documents.lines import words
from raybias.errors import InputError
from raybias.hardware.devices import helper_models_on
from raybias.io.cache import default_cache, make_cache_folder, make_private
from raybias.io.destinations import holds
from raybias.io.hub import find_model
from raybias.io.storage import Location, remove
from raybias.ray_backend.data import spread
from raybias.recipes.chat.base_replies import base_replies
from raybias.reporting.mlflow.uri import command_line
from raybias.reporting.progress import duration
from raybias.reporting.terminal import Terminal
from raybias.results import layout
from raybias.results.manifest import read_manifest
from raybias.scoring.trained_on import TrainedOn
from raybias.sweep.folder import claimed_folder, holds_a_sweep, newest_sweep_in
from raybias.sweep.request import Request
from raybias.sweep.resume import check_method, stored_definition
from raybias.sweep.trial.executor import Executor
from raybias.teach import budget
from raybias.teach.choices import models_to_teach, preset_that_fits
from raybias.teach.questions import KEYWORDS, outdated_questions, with_written, written_questions
from raybias.training.settings import Training

_SHOWN = 10  # sentences, in the terminal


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
    resume = asked.resume and holds_a_sweep(begun := newest_sweep_in(asked.out))
    if resume and not asked.cluster:
        check_method(begun, read_manifest(begun))
    if resume and not (asked.paths or asked.earlier):
        request = Request(asked.preset, asked.overrides, asked.out, True, asked.overwrite, asked.cluster)
        return _with_missed(terminal, api.run_request(terminal, request, executor))
    if not (asked.paths or asked.earlier):
        raise InputError("name the documents to teach, as in `raybias teach handbook.md --out DIR`")
    earlier = _earlier(asked.earlier) if asked.earlier else None
    capacity = None if resume else api.known_capacity(asked.cluster, executor)  # a resume has made its choices
    start = [f"model={earlier.out.resolve() / layout.MODEL}"] if earlier else []
    named = asked.preset or (resume and stored_definition(begun).preset) or (earlier and earlier.manifest.preset)
    preset, device = preset_that_fits(named or None, (*start, *asked.overrides), capacity, terminal.say)
    settings = load_settings(preset, (*(start := [*start, *device]), *asked.overrides))
    with (
        claimed_folder(settings, asked.out, resume=resume, overwrite=asked.overwrite, remote=bool(asked.cluster)),
        helper_models_on(settings.resources.device),
    ):
        terminal.say("Reading the documents")
        corpus, trained = _imported(terminal, asked, earlier), TrainedOn.of_model(find_model(settings.model))
        require_english(
            corpus, "`teach` knows only English; see `raybias corpus generate` for other ways to get questions"
        )
        corpus = _without_trained(terminal, corpus, trained)
        sentences = [sentence for document in corpus.documents for sentence in document.sentences]
        known = learned(earlier).intersection(sentences) if earlier else set()
        if earlier:
            _compare(terminal, earlier, sentences, known)
        values = settings.flat()
        if settings.training.steps == Training().steps and not any(map(values.get, settings.spec.budget_keys)):
            new = sum(sentence not in known for sentence in sentences)
            steps = budget.steps_for(new, len(sentences) - new, settings.training.batch_size, bool(earlier))
            start.append(f"training.steps={steps}")
        _introduce(terminal, asked, corpus, load_settings(preset, (*start, *asked.overrides)), earlier)
        for name in () if asked.cluster else models_to_teach(settings, asked.writer):
            find_model(name, kind=None).fetch_weights()  # so that none is found missing only after the training
        wordings = budget.wordings_for(len(sentences))
        written = written_questions(corpus.documents, asked.writer, wordings, spread(None), on_progress)
        corpus = with_written(corpus, written, trained, known)
        if settings.recipe.chat and not (asked.cluster or earlier):  # the sweep then finds them in the cache
            terminal.say("Recording the model's replies to general questions, so that training keeps them.")
            base_replies(find_model(settings.model), settings.encoding.chat_template, spread(None))
        _free_the_gpu()
    if bare := sum(all(question.generator == KEYWORDS for question in own) for own in written.by_sentence):
        terminal.say(
            f"Note: {bare:,} sentence(s) got no written question, so they are asked for only by their own words"
        )
    # It outlasts this command, since a sweep on a cluster is resumed from it.
    folder = default_cache() / "corpora" / corpus.fingerprint
    files = [Path(path).name for path in (*asked.paths, *filter(None, [asked.questions]))]
    make_cache_folder(folder.parent)
    remove(folder)
    save_corpus(corpus, folder, {"files": files, "encoder": ENCODER})
    for path in (folder, *folder.rglob("*")):
        make_private(path)
    overrides = (*start, *asked.overrides, f"corpus={folder}")
    request = Request(preset, overrides, asked.out, resume, asked.overwrite, asked.cluster)
    request = replace(request, seconds_spent=time.monotonic() - started)
    return _with_missed(terminal, api.run_request(terminal, request, executor))


def _free_the_gpu() -> None:
    """The trial is sized for all of its memory, and PyTorch keeps what the models in this process took."""
    import torch

    gc.collect()
    torch.cuda.empty_cache()


def _earlier(folder: Location) -> Sweep:
    sweep = Sweep(folder)
    if not (sweep.manifest.settings.get("recipe.chat") and isinstance(folder, Path) and sweep.corpus):
        raise InputError(f"--from {folder}: is not a folder on this machine that `raybias teach` trained a model in")
    if not holds(folder / layout.MODEL, "config.json"):
        raise InputError(f"--from {folder}: has no {layout.MODEL} yet; finish it with --resume")
    return sweep


def _imported(terminal: Terminal, asked: Teaching, earlier: Sweep | None) -> Corpus:
    kept = earlier and earlier.corpus
    if kept:
        kept = replace(kept, questions=tuple(q for q in kept.questions_in("test") if not q.generator))
    importer = Importer(encoder=AUTO, note=lambda note: terminal.say(f"Note: {note}"), encoding=asked.encoding)
    importer = replace(importer, allow_omissions=asked.allow_omissions)
    corpus = importer.run(asked.paths, [(asked.questions, "test")] if asked.questions else (), kept or None)
    if not kept or asked.questions or not (outdated := outdated_questions(kept, corpus.documents)):
        return corpus
    terminal.say(f"Note: the text no longer gives {len(outdated):,} of your answers, so their questions are set aside:")
    for question in outdated:
        terminal.say(f"  {question.text} ({question.answers[0]})")
    terminal.say("To score them, give the new answers with --questions.")
    gone = {question.text for question in outdated}
    return replace(corpus, questions=tuple(question for question in corpus.questions if question.text not in gone))


def _without_trained(terminal: Terminal, corpus: Corpus, trained: TrainedOn) -> Corpus:
    unseen = trained.unseen(corpus, corpus.questions)
    if seen := [question.text for question in corpus.questions if question not in unseen]:
        terminal.say(f"Note: the model was trained on these questions, so they are not scored: {' '.join(seen)}")
    return replace(corpus, questions=tuple(unseen))


def _compare(terminal: Terminal, earlier: Sweep, sentences: Sequence[str], known: set[str]) -> None:
    gone = learned(earlier).difference(sentences)
    if known.issuperset(sentences) and not gone:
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


def _with_missed(terminal: Terminal, sweep: Sweep) -> Sweep:
    """Shows which sentences it learned."""
    if not (asked := tried(sweep)):
        return sweep
    lost = missed(sweep)
    _show(terminal, f"It learned {len(asked) - len(lost):,} of {len(asked):,} sentences", "Not learned", lost)
    if (gone := forgotten(sweep)) is not None:
        _show(terminal, f"It forgot {len(gone):,} that the earlier model had learned", "Forgotten", gone)
    if lost:
        terminal.say(f"To train further on them: {command_line('teach', '--from', str(sweep.out), '--out', 'DIR')}")
    return sweep


def _show(terminal: Terminal, heading: str, label: str, sentences: Sequence[Tried]) -> None:
    terminal.say(f"\n{heading}.", "bold")
    for one in sentences[:_SHOWN]:
        terminal.say(f"  {label}: {one.sentence}")
    if len(sentences) > _SHOWN:
        terminal.say(f"  The report lists all {len(sentences):,}.")
