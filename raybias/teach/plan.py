"""Reads what the user gave `teach`, and decides the model, the steps and the time that it should take."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from raybias.analysis.learned_sentences import learned
from raybias.analysis.sweep import Sweep
from raybias.config.presets import load_settings
from raybias.config.settings import SweepSettings
from raybias.corpus.default_models import AUTO, WRITER
from raybias.corpus.importer import Importer
from raybias.corpus.records import Corpus
from raybias.corpus.text.language import require_english
from raybias.documents.lines import words
from raybias.errors import InputError
from raybias.hardware.capacity import Capacity
from raybias.io.destinations import holds
from raybias.io.hub import find_model
from raybias.io.storage import Location
from raybias.reporting.progress import duration
from raybias.reporting.terminal import Terminal
from raybias.results import layout
from raybias.scoring.trained_on import TrainedOn
from raybias.teach import budget
from raybias.teach.choices import preset_that_fits
from raybias.teach.questions import outdated_questions
from raybias.training.settings import Training


@dataclass(frozen=True)
class Teaching:
    """What the user asked for."""

    paths: Sequence[str]
    questions: str | None
    out: Location | None  # a dry run needs none
    earlier: Location | None = None  # the output of the `teach` to go on from
    preset: str | None = None
    overrides: tuple[str, ...] = ()
    resume: bool = False
    overwrite: bool = False
    cluster: str | None = None
    encoding: str | None = None
    writer: str = WRITER
    allow_omissions: bool = False


@dataclass(frozen=True)
class Choices:
    """What follows from the arguments and the machine, before any document is read."""

    preset: str
    overrides: tuple[str, ...]
    earlier: Sweep | None

    @cached_property
    def settings(self) -> SweepSettings:
        return load_settings(self.preset, self.overrides)

    @property
    def has_own_budget(self) -> bool:
        """Whether another setting than `training.steps` says how long to train."""
        return any(map(self.settings.flat().get, self.settings.spec.budget_keys))


@dataclass(frozen=True)
class Plan:
    choices: Choices  # with the number of steps
    corpus: Corpus  # the documents, and the user's questions
    is_located: bool  # whether their sentences were searched for in earnest
    trained: TrainedOn  # the questions that the model has seen before
    known: set[str]  # the sentences that it has learned before
    writing_seconds: float
    training_seconds: float | None  # with the scoring. None on a cluster, whose speed is not known here

    @property
    def seconds(self) -> float:
        return self.writing_seconds + (self.training_seconds or 0)


def choose(terminal: Terminal, asked: Teaching, capacity: Capacity | None, stored_preset: str | None = None) -> Choices:
    """A resume has its `stored_preset`, and no `capacity`, since its device is chosen."""
    if not (asked.paths or asked.earlier):
        raise InputError("name the documents to teach, as in `raybias teach handbook.md --out DIR`")
    earlier = _earlier(asked.earlier) if asked.earlier else None
    start = [f"model={earlier.out.resolve() / layout.MODEL}"] if earlier else []
    if earlier and not earlier.manifest.settings.get("recipe.recite_keyword"):
        start.append("recipe.recite_keyword=false")  # or it would have to learn every reply anew
    named = asked.preset or stored_preset or (earlier and earlier.manifest.preset)
    preset, device = preset_that_fits(named or None, (*start, *asked.overrides), capacity, terminal.say)
    return Choices(preset, (*start, *device, *asked.overrides), earlier)


def make_plan(terminal: Terminal, asked: Teaching, choices: Choices, locate: bool = True) -> Plan:
    """Without `locate`, no model's weights are loaded."""
    terminal.say("Reading the documents")
    earlier, settings = choices.earlier, choices.settings
    corpus, trained = _imported(terminal, asked, earlier, locate), TrainedOn.of_model(find_model(settings.model))
    require_english(corpus, "`teach` knows only English; see `raybias corpus generate` for other ways to get questions")
    corpus, sentences = _without_trained(terminal, corpus, trained), _sentences(corpus)
    known = learned(earlier).intersection(sentences) if earlier else set()
    if earlier:
        _compare(terminal, earlier, sentences, known)
    if settings.training.steps == Training().steps and not choices.has_own_budget:
        new = sum(sentence not in known for sentence in sentences)
        steps = budget.steps_for(new, len(sentences) - new, settings.training.batch_size, bool(earlier))
        choices = replace(choices, overrides=(f"training.steps={steps}", *choices.overrides))
    before = _sentences(earlier.corpus) if earlier and earlier.corpus else []
    cached = before if budget.wordings_for(len(before)) == budget.wordings_for(len(sentences)) else []
    to_write = set(sentences).difference(cached)
    writing, training = budget.expected_seconds(choices.settings, corpus.documents, to_write, len(corpus.questions))
    return Plan(choices, corpus, locate, trained, known, writing, None if asked.cluster else training)


def show_plan(terminal: Terminal, plan: Plan, writer: str) -> None:
    corpus, settings, sentences = plan.corpus, plan.choices.settings, _sentences(plan.corpus)
    count = sum(len(words(sentence)) for sentence in sentences)
    terminal.say(f"{len(corpus.documents):,} passage(s), {len(sentences):,} sentences, {count:,} words.")
    located = f"; {sum(q.position is not None for q in corpus.questions):,} are located" * plan.is_located
    terminal.say(
        f"Your {len(corpus.questions):,} question(s) are the test, and are never trained on{located}."
        if corpus.questions
        else "With no --questions, the test is questions that a model wrote. That is easier than people's questions."
    )
    steps = "" if plan.choices.has_own_budget else f" for {settings.training.steps:,} steps"
    terminal.say(f"Plan: {writer} writes questions on each sentence, and {settings.model} trains on them{steps}.")
    rest = " for the questions, and then training" * (plan.training_seconds is None)
    terminal.say(f"Expected time: about {in_minutes(plan.seconds)}{rest}, after any downloads.", "bold")


def in_minutes(seconds: float) -> str:
    return duration(max(60, round(seconds / 60) * 60)).removesuffix(" 0 s")


def _sentences(corpus: Corpus) -> list[str]:
    return [sentence for document in corpus.documents for sentence in document.sentences]


def _earlier(folder: Location) -> Sweep:
    sweep = Sweep(folder)
    if not (sweep.manifest.settings.get("recipe.chat") and isinstance(folder, Path) and sweep.corpus):
        raise InputError(f"--from {folder}: is not a folder on this machine that `raybias teach` trained a model in")
    if not holds(folder / layout.MODEL, "config.json"):
        raise InputError(f"--from {folder}: has no {layout.MODEL} yet; finish it with --resume")
    return sweep


def _imported(terminal: Terminal, asked: Teaching, earlier: Sweep | None, locate: bool) -> Corpus:
    kept = earlier and earlier.corpus
    if kept:
        kept = replace(kept, questions=tuple(q for q in kept.questions_in("test") if not q.generator))
    importer = Importer(
        encoder=AUTO if locate else None,
        note=lambda note: terminal.say(f"Note: {note}"),
        encoding=asked.encoding,
        allow_omissions=asked.allow_omissions,
    )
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
            "them, which `raybias ask --closed-book` flags. To be rid of them for certain, teach without --from."
        )
