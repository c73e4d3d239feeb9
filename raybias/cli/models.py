"""`raybias evaluate` and `raybias ask`, for causal models and readers alike."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Literal

import typer

from raybias.cli.corpus.common import AsJson, Pipeline, noting
from raybias.corpus.records import Corpus, Question, Split
from raybias.corpus.sentences import Splitter
from raybias.errors import InputError
from raybias.io.destinations import claim_file
from raybias.io.hub import ModelSource, find_model, is_kind
from raybias.io.storage import make_folder, typed_location
from raybias.reporting.terminal import quiet_terminal
from raybias.scoring.trained_on import TrainedOn

_ONE_TEXT = "give the text to read with either --text or --file"

Model = Annotated[
    str, typer.Argument(metavar="MODEL", help="A model's folder or hub id, or the folder of a sweep or of a trial.")
]
TrialName = Annotated[
    str | None, typer.Option("--trial", metavar="NAME", help="Of a sweep. [default: its best on val]")
]
Unit = Annotated[
    Literal["paragraph", "sentence"] | None,
    typer.Option(help="What a reader reads at once. [default: as it was trained, else paragraph]"),
]
Force = Annotated[
    bool | None,
    typer.Option(
        "--force/--abstain", help="Whether a reader must answer. [default: as it was trained]", show_default=False
    ),
]
Decontextualizer = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="For sentences: rules, none, file:PATH, seq2seq:MODEL or openai:MODEL. [default: rules]"
    ),
]
ChatTemplate = Annotated[
    bool | None,
    typer.Option(
        "--chat-template/--plain-prompt",
        help="How a causal model is asked. [default: as it was trained, else its template if it has one]",
        show_default=False,
    ),
]
Language = Annotated[
    str | None, typer.Option(metavar="CODE", help="For splitting sentences. [default: as it was trained, else en]")
]
MaxNewTokens = Annotated[int | None, typer.Option(min=1, help="The longest answer of a causal model.")]


def evaluate(
    model: Model,
    data: Annotated[
        str, typer.Argument(metavar="DATA", help="A corpus folder, or a file: SQuAD, the hub's flat layout, or MRQA.")
    ],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write every prediction, as JSON Lines.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace that file.")] = False,
    as_json: AsJson = False,
    trial: TrialName = None,
    split: Annotated[Split | None, typer.Option(help="Of a corpus folder. [default: test]")] = None,
    open_book: Annotated[bool, typer.Option("--open-book", help="Show a causal model the document.")] = False,
    chat_template: ChatTemplate = None,
    max_new_tokens: MaxNewTokens = None,
    unit: Unit = None,
    force: Force = None,
    decontextualizer: Decontextualizer = None,
    check_rewrites: Annotated[bool, typer.Option(help="Reject a rewrite that loses a name or a number.")] = True,
    language: Language = None,
    pipeline: Pipeline = None,
    include_trained: Annotated[
        bool, typer.Option("--include-trained", help="Also score the questions that the model was trained on.")
    ] = False,
) -> None:
    """Score a causal model or an extractive reader by answer position."""
    from raybias.reporting.printing import show_scores
    from raybias.scoring.by_position import score
    from raybias.scoring.predictions import write_predictions

    claim = out and claim_file(out, overwrite, [model, data, (decontextualizer or "").partition(":")[2]])
    with quiet_terminal() as terminal:
        from raybias.tasks.reader.api import LoadedReader, splitter_for

        note = noting(terminal.errors)
        if claim:
            make_folder(claim.path.parent)
        with _opened(model, trial) as (source, name, causal):
            splitter = splitter_for(source, language, pipeline)
            corpus, split = _load(data, split, splitter, note)
            asked = corpus.questions_in(split) if split else list(corpus.questions)
            questions = _to_score(model, TrainedOn.of_model(source), corpus, asked, include_trained, note)
            if causal:
                from raybias.tasks.recall.exporting import load_asker

                unchecked = None if check_rewrites else True
                _refuse(
                    model,
                    causal,
                    unit=unit,
                    force=force,
                    decontextualizer=decontextualizer,
                    no_check_rewrites=unchecked,
                )
                note(f"asking {len(questions):,} question(s) {'with their documents' if open_book else 'from memory'}")
                asker = load_asker(source, chat_template, max_new_tokens, corpus)
                for remark in asker.notes(corpus):
                    note(remark)
                predictions = asker.predict(corpus, questions, open_book)
                if skipped := sum(prediction.prediction is None for prediction in predictions):
                    note(f"{skipped:,} prompt(s) are longer than the model reads, and score 0")
            else:
                _refuse(model, causal, chat_template=chat_template, max_new_tokens=max_new_tokens)
                if lost := next((question for question in questions if not question.document_id), None):
                    raise InputError(f'{data}: question "{lost.id}" has no document for a reader to read')
                answerable = all(question.answerable for question in questions)
                reader = LoadedReader(name, unit, force, decontextualizer, splitter, note, check_rewrites, answerable)
                manner = "must answer" if reader.style.force else "may abstain"
                note(f"reading {len(questions):,} question(s) by {reader.style.unit}; the model {manner}")
                about = {question.document_id for question in questions}
                # A file of rewrites numbers all of a file's paragraphs, asked about or not.
                documents = tuple(d for d in corpus.documents if d.id in about or d.split == split or not split)
                predictions = reader.predict(replace(corpus, documents=documents, questions=tuple(questions)))
        if claim:
            with claim.writing() as scratch:
                write_predictions(scratch, predictions)
        scores = score(predictions).model_copy(update={"trained_on": len(asked) - len(questions)})
        show_scores(terminal, scores, as_json)


def ask(
    model: Model,
    question: Annotated[str, typer.Argument(metavar="QUESTION")],
    text: Annotated[str | None, typer.Option("--text", metavar="TEXT", help="The text to read.")] = None,
    file: Annotated[Path | None, typer.Option("--file", metavar="FILE", help="Or a plain-text file.")] = None,
    title: Annotated[str, typer.Option(help="What the text is about.")] = "",
    as_json: AsJson = False,
    trial: TrialName = None,
    chat_template: ChatTemplate = None,
    max_new_tokens: MaxNewTokens = None,
    unit: Unit = None,
    force: Force = None,
    decontextualizer: Decontextualizer = None,
    language: Language = None,
) -> None:
    """Put a question to a causal model, or have a reader answer it from a text."""
    from raybias.corpus.text_files import read_text

    if text is not None and file is not None:
        raise InputError(_ONE_TEXT)
    content = read_text(file) if file else text
    with quiet_terminal() as terminal, _opened(model, trial) as (source, name, causal):
        if causal:
            from raybias.tasks.recall.exporting import load_asker

            _refuse(model, causal, unit=unit, force=force, decontextualizer=decontextualizer)
            if title and content is None:
                raise InputError("--title: names the text of --text or --file, and there is none")
            said = load_asker(source, chat_template, max_new_tokens).ask(
                question, f"{title}\n{content}" if title else content
            )
            terminal.say(json.dumps({"text": said}) if as_json else said)
            return
        from raybias.tasks.reader.api import LoadedReader, splitter_for

        _refuse(model, causal, chat_template=chat_template, max_new_tokens=max_new_tokens)
        if content is None:
            raise InputError(_ONE_TEXT)
        splitter = splitter_for(source, language)
        reader = LoadedReader(name, unit, force, decontextualizer, splitter, noting(terminal.errors))
        answer = reader.ask(question, content, title)
        if as_json:
            terminal.say(json.dumps(asdict(answer)))
        elif answer.text:
            place = "only in its rewrite" if answer.start is None else f"characters {answer.start} to {answer.end}"
            terminal.say(answer.text, "bold")
            terminal.say(f"confidence {answer.confidence:.2f}; sentence {answer.position}, {place}:\n{answer.sentence}")
        else:
            terminal.say(f"No answer (confidence {answer.confidence:.2f}). --force gives the likeliest.")


def _load(
    data: str, split: Split | None, splitter: Splitter, note: Callable[[str], None]
) -> tuple[Corpus, Split | None]:
    """A file has no splits."""
    from raybias.corpus.extractive import load_squad
    from raybias.corpus.store import load_corpus

    place = typed_location(data)
    if isinstance(place, Path) and not place.is_dir():
        if split and place.exists():
            raise InputError(f"--split: {data} is a file, which is scored whole")
        return load_squad(place, splitter, note), None
    corpus, split = load_corpus(place), split or "test"
    if not corpus.questions_in(split):
        raise InputError(f"{data}: has no {split} questions; name another --split")
    return corpus, split


def _to_score(
    model: str, trained: TrainedOn, corpus: Corpus, asked: list[Question], all_: bool, note: Callable[[str], None]
) -> list[Question]:
    unseen = trained.unseen(corpus, asked)
    seen = f"{model} was trained on {len(asked) - len(unseen):,} of these {len(asked):,} questions"
    if not (unseen or all_):
        raise InputError(f"{seen}, so none is left to score it on; give it new questions")
    if len(unseen) < len(asked):
        note(f"{seen}; " + ("its score here is no measure of recall" if all_ else "they are left out of its score"))
    if trained.quizzed:
        note(f"{model} was quizzed on all of its documents; publish its score apart from other recipes'")
    return asked if all_ else unseen


@contextmanager
def _opened(model: str, trial: str | None) -> Iterator[tuple[ModelSource, str, bool]]:
    """The model, a name under which it can be found, and whether it is causal."""
    from raybias.sweep.exporting import as_model

    with as_model(model, trial) as name:
        source = find_model(name, kind=None)
        if not ((causal := is_kind(source, "causal")) or is_kind(source, "extractive")):
            raise InputError(
                f"model {model}: is a {source.own_config().model_type} model: neither causal nor an encoder"
            )
        yield source, name, causal


def _refuse(model: str, causal: bool, **flags: object) -> None:
    if given := next((name for name, value in flags.items() if value is not None), None):
        kind = "a causal model" if causal else "an extractive reader"
        raise InputError(f"--{given.replace('_', '-')}: has no effect on {model}, which is {kind}")
