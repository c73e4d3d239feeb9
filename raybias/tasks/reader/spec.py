"""The extractive task, as sweeps and commands see it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from raybias.corpus.records import Corpus, Question, Split
from raybias.corpus.store import load_corpus
from raybias.corpus.text.sentences import Splitter
from raybias.errors import InputError
from raybias.io.hub import ModelSource
from raybias.reporting.model_card import CardText
from raybias.results.traits import Role, Traits
from raybias.scoring.predictions import Prediction
from raybias.tasks.plan import Note, Setup, TaskPlan
from raybias.tasks.reader.results import READER_CARD, READER_RESULTS
from raybias.tasks.reader.settings import BIASED, METHODS_OF, NORMAL, Reading
from raybias.tasks.settings import Params, TrialSettings
from raybias.tasks.spec import Ask, Learner, TaskSpec, Work

if TYPE_CHECKING:
    import torch

_ROLES: dict[str, Role] = {BIASED: "baseline", NORMAL: "yardstick"}


class ReaderSpec(TaskSpec):
    name = "reader"
    model_kind = "extractive"
    description = "an extractive reader"
    groups = {"reader": (Reading, Reading())}
    budget_keys = ("reader.epochs",)
    results = READER_RESULTS
    baseline_is_usable = False
    corpus_command = "squad"
    reads_the_text = True
    asking_options = ("open_book", "unit", "force", "decontextualizer", "no_check_rewrites", "language", "batch_size")

    def recipe_name(self, settings: TrialSettings) -> str:
        return str(settings.reader.name)

    def traits(self, settings: TrialSettings, keys: Collection[str]) -> Traits:
        return Traits(
            _ROLES.get(settings.reader.method, "recipe"),
            settings.reader.name,
            recipe_keys=[f"reader.{key}" for key in ("method", *METHODS_OF)],
            named_keys=["reader.method", "reader.context", "reader.force"],
        )

    def baselines(self, real_text: bool) -> list[Params]:
        return [{"reader.method": BIASED}, {"reader.method": NORMAL}]

    def depends_on_others(self, key: str) -> bool:
        return key.removeprefix("reader.") in METHODS_OF

    def lacking(self, key: str, values: Mapping[str, Any]) -> str | None:
        methods = METHODS_OF.get(key.removeprefix("reader."), ())
        return f"reader.method: {' or '.join(methods)}" if methods and values["reader.method"] not in methods else None

    def is_repeatable(self, settings: TrialSettings, recipe_files: Mapping[str, str]) -> bool:
        # A file or a model that rewrites may have changed under its name.
        return not settings.reader.by_sentence or settings.reader.decontextualizer in ("rules", "none")

    def plan(self, setup: Setup) -> TaskPlan:
        from raybias.tasks.reader.plan import ReaderPlan

        return ReaderPlan(setup)

    def learner(self, work: Work, device: "torch.device") -> Learner:
        from raybias.pretrained.reader.predictions import predict
        from raybias.tasks.reader.plan import Rewrites
        from raybias.tasks.reader.task import ReaderTask

        settings, corpus, rewrites = work.settings, load_corpus(work.corpus), Rewrites.load(work.inputs).by_document
        style, at_once = settings.reader.style(settings.encoding.max_tokens), settings.evaluation.batch_size
        task = ReaderTask(work.source, corpus, settings.reader, style, settings.training, settings.seed, device)

        def predict_split(split: Split) -> list[Prediction]:
            return predict(task.model, style, corpus, corpus.questions_in(split), rewrites, at_once)

        return Learner(task, task.engine, predict_split)

    def export(self, work: Work, corpus: Corpus, checkpoint: Path, folder: Path, merge: bool) -> CardText:
        from raybias.pretrained.reader.model_folder import export_reader

        style = work.settings.reader.style(work.settings.encoding.max_tokens).model_copy(update=corpus.splitting)
        export_reader(work.source, style, checkpoint, work.settings.training.zero_stage, folder)
        return READER_CARD

    def splitter(self, source: ModelSource, language: str | None, pipeline: str | None) -> Splitter:
        from raybias.pretrained.reader.reader import splitter_for

        return splitter_for(source, language, pipeline)

    def evaluate(
        self, source: ModelSource, corpus: Corpus, questions: Sequence[Question], note: Note, **options: Any
    ) -> list[Prediction]:
        from raybias.pretrained.reader.reader import LoadedReader

        if lost := next((question for question in questions if not question.document_id), None):
            raise InputError(f'question "{lost.id}" has no document for a reader to read')
        options.pop("open_book", None)  # as a reader always has it
        at_once = options.pop("batch_size", None)
        checked, answerable = not options.pop("no_check_rewrites", False), all(q.answerable for q in questions)
        reader = LoadedReader(source, note, **options, check_rewrites=checked, force_if_unknown=answerable)
        abstaining = "must answer" if reader.style.force else "may abstain"
        note(f"reading {len(questions):,} question(s) by {reader.style.unit}; the model {abstaining}")
        # A file of rewrites numbers all of a split's paragraphs, asked about or not.
        about, splits = {q.document_id for q in questions}, {q.split for q in questions}
        documents = tuple(d for d in corpus.documents if d.id in about or d.split in splits)
        return reader.predict(replace(corpus, documents=documents, questions=tuple(questions)), at_once)

    def asker(self, source: ModelSource, note: Note, **options: Any) -> Ask:
        from raybias.pretrained.reader.reader import LoadedReader

        reader = cache(lambda: LoadedReader(source, note, **options))

        def ask(question: str, text: str | None, title: str) -> tuple[dict[str, Any], list[str]]:
            if text is None:
                raise InputError("give the text to read with either --text or --file")
            answer = reader().ask(question, text, title)
            found = asdict(answer) | {"answer": answer.text, "evidence": answer.sentence, "source": title or None}
            if not answer.text:
                return found, [f"No answer (confidence {answer.confidence:.2f}). --force gives the likeliest."]
            place = "only in its rewrite" if answer.start is None else f"characters {answer.start} to {answer.end}"
            where = f"confidence {answer.confidence:.2f}; sentence {answer.position}, {place}:"
            return found, [answer.text, where, answer.sentence or ""]

        return ask
