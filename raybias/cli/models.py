"""`raybias evaluate` and `raybias ask`, for causal models and readers alike."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from raybias.cli.options import AsJson, Encoding, Pipeline, noting
from raybias.corpus.records import Corpus, Question, Split
from raybias.corpus.text.sentences import Splitter
from raybias.errors import InputError
from raybias.io.destinations import claim_file
from raybias.io.hub import ModelSource
from raybias.io.storage import make_folder, typed_location
from raybias.reporting.terminal import QuietTerminal, quiet_terminal
from raybias.scoring.trained_on import TrainedOn

if TYPE_CHECKING:
    from raybias.tasks.spec import TaskSpec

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
Prompt = Annotated[
    str | None,
    typer.Option(
        metavar="TEXT",
        help=r"The whole prompt, as in 'Question: {question}\nAnswer:'. With --chat-template, the user's turn.",
    ),
]
Tokenizer = Annotated[str | None, typer.Option(metavar="NAME|DIR", help="For a checkpoint that was saved without one.")]
ReaderName = Annotated[
    str | None,
    typer.Option(
        "--reader", metavar="MODEL", help="Answers from what a model recites or finds. [default: as it was trained]"
    ),
]


def evaluate(
    model: Model,
    data: Annotated[
        str,
        typer.Argument(
            metavar="DATA", help="A corpus folder or its export, a sheet of questions, or a SQuAD-style file."
        ),
    ],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write every prediction, as JSON Lines.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace that file.")] = False,
    as_json: AsJson = False,
    trial: TrialName = None,
    split: Annotated[Split | None, typer.Option(help="Of a corpus folder. [default: test]")] = None,
    open_book: Annotated[bool, typer.Option("--open-book", help="Show a causal model the document.")] = False,
    assisted: Annotated[
        bool, typer.Option("--assisted", help="Let a taught model search its documents, as `ask` does.")
    ] = False,
    reader: ReaderName = None,
    prompt: Prompt = None,
    tokenizer: Tokenizer = None,
    batch_size: Annotated[
        int | None, typer.Option(min=1, help="Questions at once; halved if memory runs out. [default: 64]")
    ] = None,
    chat_template: ChatTemplate = None,
    max_new_tokens: MaxNewTokens = None,
    unit: Unit = None,
    force: Force = None,
    decontextualizer: Decontextualizer = None,
    check_rewrites: Annotated[bool, typer.Option(help="Reject a rewrite that loses a name or a number.")] = True,
    language: Language = None,
    pipeline: Pipeline = None,
    encoding: Encoding = None,
    include_trained: Annotated[
        bool, typer.Option("--include-trained", help="Also score the questions that the model was trained on.")
    ] = False,
) -> None:
    """Score a causal model or an extractive reader by answer position."""
    from raybias.reporting.score_tables import show_scores
    from raybias.scoring.by_position import score
    from raybias.scoring.predictions import OFFICIAL, OWN, write_predictions

    if open_book and assisted:
        raise InputError("--open-book and --assisted contradict each other")
    with quiet_terminal() as terminal:
        from raybias.export.trial_model import place_and_trial

        inputs = [place_and_trial(model, trial)[0], data, (decontextualizer or "").partition(":")[2]]
        claim = out and claim_file(out, overwrite, inputs)
        note = noting(terminal.errors)
        if claim:
            make_folder(claim.path.parent)
        with _opened(model, trial, tokenizer) as (source, spec):
            flags = {"open_book": open_book or None, "no_check_rewrites": None if check_rewrites else True}
            options = _options(
                model,
                spec,
                **flags,
                assisted=assisted or None,
                reader=reader,
                prompt=prompt,
                batch_size=batch_size,
                chat_template=chat_template,
                max_new_tokens=max_new_tokens,
                unit=unit,
                force=force,
                decontextualizer=decontextualizer,
            )
            known = None if spec.reads_the_text else Corpus(tuple(spec.documents(source)), ())
            corpus, asked = _load(data, split, spec.splitter(source, language, pipeline), note, known, encoding)
            trained = TrainedOn.of_model(source)
            questions, counts = _to_score(model, trained, corpus, asked, include_trained, note)
            predictions = spec.evaluate(source, corpus, questions, note, **options)
        if claim:
            with claim.writing() as scratch:
                write_predictions(scratch, predictions)
        show_scores(
            terminal,
            score(predictions).model_copy(update=counts),
            as_json,
            OWN if corpus.is_users_own else OFFICIAL,
        )


def ask(
    model: Model,
    question: Annotated[
        str | None, typer.Argument(metavar="[QUESTION]", help="[default: ask for one after another]")
    ] = None,
    text: Annotated[str | None, typer.Option("--text", metavar="TEXT", help="The text to read.")] = None,
    file: Annotated[Path | None, typer.Option("--file", metavar="FILE", help="Or a plain-text file.")] = None,
    title: Annotated[str, typer.Option(help="What the text is about.")] = "",
    closed_book: Annotated[
        bool, typer.Option("--closed-book", help="A taught model answers from memory, without searching its documents.")
    ] = False,
    as_json: AsJson = False,
    trial: TrialName = None,
    chat_template: ChatTemplate = None,
    max_new_tokens: MaxNewTokens = None,
    unit: Unit = None,
    force: Force = None,
    decontextualizer: Decontextualizer = None,
    language: Language = None,
    reader: ReaderName = None,
    prompt: Prompt = None,
    tokenizer: Tokenizer = None,
) -> None:
    """Put a question to a causal model, or have a reader answer it from a text."""
    from raybias.io.text_files import read_text

    if text is not None and file is not None:
        raise InputError("give the text to read with either --text or --file")
    if closed_book and (text is not None or file):
        raise InputError("--closed-book: answers from memory, so give no text to read")
    if question is None and as_json:
        raise InputError("--json: prints one answer, so give the question")
    content = read_text(file) if file else text
    with quiet_terminal() as terminal, _opened(model, trial, tokenizer) as (source, spec):
        options = _options(
            model,
            spec,
            chat_template=chat_template,
            max_new_tokens=max_new_tokens,
            unit=unit,
            force=force,
            decontextualizer=decontextualizer,
            language=language,
            reader=reader,
            prompt=prompt,
            closed_book=closed_book or None,
        )
        if content is not None and "closed_book" in spec.asking_options:
            options["closed_book"] = True  # the given text is to be read, and not the model's documents
        answer_to = spec.asker(source, noting(terminal.errors), **options)

        def show_answer(asked: str) -> None:
            answer, lines = answer_to(asked, content, title)
            terminal.say(json.dumps(answer) if as_json else "\n".join(lines))

        if question is None:
            _at_the_prompt(terminal, show_answer)
        else:
            show_answer(question)


def _at_the_prompt(terminal: QuietTerminal, show_answer: Callable[[str], None]) -> None:
    """One question on each line of standard input. At a keyboard, a bad one does not end the command."""
    at_a_keyboard = sys.stdin.isatty()
    if at_a_keyboard:
        terminal.errors.say("Type a question and press Enter. Ctrl-D ends.")
    for number in count(1):
        if at_a_keyboard:
            terminal.errors.console.print("\n> ", end="")
        if not (line := sys.stdin.readline()):
            return
        try:
            if line.strip():
                show_answer(line.strip())
        except InputError as error:
            if not at_a_keyboard:
                raise InputError(f"standard input, line {number}: {error}") from None
            terminal.errors.say(f"error: {error}")


def _load(
    data: str,
    split: Split | None,
    splitter: Splitter,
    note: Callable[[str], None],
    known: Corpus | None,
    encoding: str | None,
) -> tuple[Corpus, list[Question]]:
    """A sheet's questions are located in the documents that the model is `known` to have read."""
    from raybias.corpus.question_sheet import is_question_sheet, load_question_sheet
    from raybias.corpus.to_score import export_at, questions_to_score

    place = typed_location(data)
    is_a_file = isinstance(place, Path) and not (place.is_dir() or export_at(place) or split)
    if known and isinstance(place, Path) and is_a_file and is_question_sheet(place, encoding):
        corpus = load_question_sheet(place, known, note, encoding)
        return corpus, list(corpus.questions)
    return questions_to_score(data, split, splitter, note)


def _to_score(
    model: str, trained: TrainedOn, corpus: Corpus, asked: list[Question], all_: bool, note: Callable[[str], None]
) -> tuple[list[Question], dict[str, Any]]:
    """The questions that count, and what `--json` says of the model's training."""
    unseen = trained.unseen(corpus, asked)
    seen = f"{model} was trained on {len(asked) - len(unseen):,} of these {len(asked):,} questions"
    if not (unseen or all_):
        raise InputError(f"{seen}, so none is left to score it on; give it new questions")
    if len(unseen) < len(asked):
        note(f"{seen}; " + ("its score here is no measure of recall" if all_ else "they are left out of its score"))
    if trained.quizzed:
        note(f"{model} was quizzed on all of its documents; publish its score apart from other recipes'")
    if not trained.can_tell(corpus):
        note(f"{model} does not list the questions that it was trained on, so some may count here; export it again")
    trained_on = len(asked) - len(unseen) if trained.can_tell(corpus) else None
    return asked if all_ else unseen, {"trained_on": trained_on, "quizzed": trained.quizzed}


@contextmanager
def _opened(model: str, trial: str | None, tokenizer: str | None) -> Iterator[tuple[ModelSource, "TaskSpec"]]:
    from raybias.export.checkpoints import whole_model
    from raybias.export.trial_model import as_model
    from raybias.tasks.registry import task_of_model

    with as_model(model, trial) as name, whole_model(name, tokenizer) as source:
        yield source, task_of_model(source, model)


def _options(model: str, spec: "TaskSpec", **flags: Any) -> dict[str, Any]:
    """The flags that were given. One that this kind of model does not take is refused."""
    given = {name: value for name, value in flags.items() if value is not None}
    if "prompt" in given:
        given["prompt"] = given["prompt"].replace(r"\n", "\n")  # which a shell's quotes leave as it is
    if idle := next((name for name in given if name not in spec.asking_options), None):
        raise InputError(f"--{idle.replace('_', '-')}: has no effect on {model}, which is {spec.description}")
    return given
