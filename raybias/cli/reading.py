"""`raybias score`, `evaluate`, `ask` and `train-decontextualizer`."""

import json
import math
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from raybias.cli.corpus.common import AsJson, Language, Pipeline, Seed, from_flags, noting
from raybias.errors import InputError
from raybias.reporting.terminal import Terminal, quiet_terminal

Data = Annotated[Path, typer.Argument(metavar="DATA", help="SQuAD 1.1 or 2.0, the hub's flat layout, or MRQA.")]
Model = Annotated[str, typer.Argument(metavar="MODEL", help="An extractive model's folder or hub id.")]
Unit = Annotated[
    Literal["paragraph", "sentence"] | None,
    typer.Option(help="What is read at once. [default: as it was trained, else paragraph]"),
]
Force = Annotated[
    bool | None,
    typer.Option("--force/--abstain", help="Whether it must answer. [default: as it was trained]", show_default=False),
]
Decontextualizer = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="For sentences: rules, none, file:PATH, seq2seq:MODEL or openai:MODEL. [default: rules]"
    ),
]


def score(
    data: Data,
    predictions: Annotated[
        Path, typer.Argument(metavar="PREDICTIONS", help="A map of ids to answers, or rows of id and prediction_text.")
    ],
    as_json: AsJson = False,
    language: Language = "en",
    pipeline: Pipeline = None,
) -> None:
    """Score any system's predictions by answer position, with no model."""
    from raybias.corpus.extractive import load_squad
    from raybias.corpus.sentences import Splitter
    from raybias.scoring.audit import audit, read_answers

    note, answers = noting(Terminal(sys.stderr)), read_answers(predictions)
    scores = audit(load_squad(data, Splitter(language, pipeline), note), answers)
    if scores["missing"] == scores["n"]:
        raise InputError(f"{predictions}: answers none of the question ids in {data}")
    if scores["missing"] or scores["unknown"]:
        note(
            f"{predictions}: {scores['missing']:,} question(s) have no prediction and score 0; "
            f"{scores['unknown']:,} prediction(s) are for no question in {data}"
        )
    _show(Terminal(), scores, as_json)


def evaluate(
    model: Model,
    data: Data,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write every prediction, as JSON Lines.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace that file.")] = False,
    as_json: AsJson = False,
    unit: Unit = None,
    force: Force = None,
    decontextualizer: Decontextualizer = None,
    check_rewrites: Annotated[bool, typer.Option(help="Reject a rewrite that loses a name or a number.")] = True,
    language: Language = "en",
    pipeline: Pipeline = None,
) -> None:
    """Run an extractive model on a SQuAD-style file, and score it by answer position."""
    from raybias.corpus.extractive import load_squad
    from raybias.corpus.sentences import Splitter
    from raybias.scoring import by_position
    from raybias.scoring.predictions import write_predictions
    from raybias.storage import make_folder

    if out and out.exists() and (not overwrite or out.is_dir() or (data.exists() and out.samefile(data))):
        raise InputError(f"{out}: already exists; choose another --out{'' if overwrite else ', or pass --overwrite'}")
    with quiet_terminal() as terminal:
        note, splitter = noting(terminal.errors), Splitter(language, pipeline)
        corpus = load_squad(data, splitter, note)
        if out:
            make_folder(out.parent)
        from raybias.reader.api import LoadedReader

        answerable = all(question.answerable for question in corpus.questions)
        reader = LoadedReader(model, unit, force, decontextualizer, splitter, note, check_rewrites, answerable)
        manner = "must answer" if reader.style.force else "may abstain"
        note(f"reading {len(corpus.questions):,} question(s) by {reader.style.unit}; the model {manner}")
        predictions = reader.predict(corpus)
        if out:
            write_predictions(out, predictions)
        _show(terminal, by_position.score(predictions), as_json)


def ask(
    model: Model,
    question: Annotated[str, typer.Argument(metavar="QUESTION")],
    text: Annotated[str | None, typer.Option("--text", metavar="TEXT", help="The text to read.")] = None,
    file: Annotated[Path | None, typer.Option("--file", metavar="FILE", help="Or a plain-text file.")] = None,
    title: Annotated[str, typer.Option(help="What the text is about.")] = "",
    as_json: AsJson = False,
    unit: Unit = None,
    force: Force = None,
    decontextualizer: Decontextualizer = None,
    language: Language = "en",
) -> None:
    """Answer a question about a text."""
    from raybias.corpus.sentences import Splitter
    from raybias.corpus.text_files import read_text

    if (text is None) == (file is None):
        raise InputError("give the text to read with either --text or --file")
    content = read_text(file) if file else text or ""
    with quiet_terminal() as terminal:
        from raybias.reader.api import LoadedReader

        reader = LoadedReader(model, unit, force, decontextualizer, Splitter(language), noting(terminal.errors))
        answer = reader.ask(question, content, title)
        if as_json:
            terminal.say(json.dumps(asdict(answer)))
        elif answer.text:
            place = "only in its rewrite" if answer.start is None else f"characters {answer.start} to {answer.end}"
            terminal.say(answer.text, "bold")
            terminal.say(f"confidence {answer.confidence:.2f}; sentence {answer.position}, {place}:\n{answer.sentence}")
        else:
            terminal.say(f"No answer (confidence {answer.confidence:.2f}). --force gives the likeliest.")


def train_decontextualizer(
    examples: Annotated[Path, typer.Argument(metavar="FILE", help="JSON Lines in the layout of Choi et al. 2021.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")],
    model: Annotated[str, typer.Option(metavar="NAME", help="The model to start from.")] = "google-t5/t5-base",
    epochs: Annotated[int, typer.Option(min=1)] = 3,
    batch_size: int = 8,
    learning_rate: float = 3e-4,
    seed: Seed = 0,
) -> None:
    """Fine-tune a sequence-to-sequence model that makes sentences stand alone."""
    from raybias.storage import check_unused
    from raybias.training.settings import Training

    check_unused(out)
    settings = from_flags(Training, batch_size=batch_size, learning_rate=learning_rate, zero_stage=None)
    with quiet_terminal() as terminal:
        from raybias.reader import rewriting_task

        pairs = rewriting_task.read_choi(examples)
        settings = settings.model_copy(update={"steps": math.ceil(epochs * len(pairs) / batch_size)})
        terminal.say(f"{len(pairs):,} examples, {settings.steps:,} steps")
        rewriting_task.train_decontextualizer(pairs, model, settings, seed, out, terminal.say)
        terminal.say(f"Wrote {out}. Name it as the decontextualizer seq2seq:{out}")


def _show(terminal: Terminal, scores: dict[str, Any], as_json: bool) -> None:
    from raybias.reporting.reader_tables import show_scores

    if as_json:
        terminal.say(json.dumps(scores))
    else:
        show_scores(terminal, scores)
