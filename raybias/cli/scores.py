"""`raybias score`, `judge` and `train-decontextualizer`."""

import json
import math
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from raybias.cli.consent import Endpoint, Yes, get_consent
from raybias.cli.options import AsJson, Language, Pipeline, Seed, from_flags, noting
from raybias.corpus.records import Split
from raybias.errors import InputError
from raybias.reporting.terminal import Terminal, quiet_terminal

Data = Annotated[
    str, typer.Argument(metavar="DATA", help="A corpus folder or its export; or SQuAD, the hub's flat layout, or MRQA.")
]


def score(
    data: Data,
    predictions: Annotated[
        Path, typer.Argument(metavar="PREDICTIONS", help="A map of ids to answers, or rows of id and prediction_text.")
    ],
    as_json: AsJson = False,
    split: Annotated[Split | None, typer.Option(help="Of a corpus folder. [default: test]")] = None,
    language: Language = "en",
    pipeline: Pipeline = None,
) -> None:
    """Score any system's predictions by answer position, with no model."""
    from raybias.corpus.text.sentences import Splitter
    from raybias.corpus.to_score import questions_to_score
    from raybias.reporting.score_tables import show_scores
    from raybias.scoring.audit import score_answers
    from raybias.scoring.predictions import OFFICIAL, OWN

    note = noting(Terminal(sys.stderr))
    corpus, questions = questions_to_score(data, split, Splitter(language, pipeline), note)
    scores = score_answers(corpus, questions, data, predictions, note)
    show_scores(Terminal(), scores, as_json, OWN if corpus.is_users_own else OFFICIAL)


def judge(
    predictions: Annotated[
        Path, typer.Argument(metavar="PREDICTIONS", help="A trial's predictions, or what `evaluate --out` wrote.")
    ],
    model: Annotated[str, typer.Option(metavar="NAME", help="The judge, as its endpoint names it.")],
    endpoint: Endpoint = None,
    cache: Annotated[Path | None, typer.Option(metavar="DIR", help="[default: ~/.cache/raybias]")] = None,
    concurrency: Annotated[int, typer.Option(min=1, max=256, help="Calls at once.")] = 4,
    max_tokens: Annotated[int, typer.Option(min=1, help="For a verdict; a reasoning model needs far more.")] = 16,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count the calls, and make none.")] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Have a model call each answer correct, partly correct or wrong, and count that by position."""
    from raybias.corpus.questions.endpoint import Chat
    from raybias.io.cache import default_cache
    from raybias.reporting.score_tables import show_verdicts
    from raybias.scoring import judging
    from raybias.scoring.predictions import read_predictions

    if not (answers := read_predictions(predictions)):
        raise InputError(f"{predictions}: holds no predictions")
    chat, note = Chat(model, endpoint, cache or default_cache(), concurrency), noting(Terminal(sys.stderr))
    cost = chat.estimate(list(filter(None, judging.asks_for(answers, max_tokens))))
    note(f"{cost.calls:,} call(s) of about {cost.tokens_in:,} tokens in all; {cost.cached:,} more are cached")
    if dry_run:
        shares = asdict(cost)
    else:
        if cost.calls:
            get_consent(Terminal(sys.stderr), chat, yes)
        shares = judging.shares(answers, judging.judge(answers, chat, max_tokens, lambda done, total: None))
    if as_json:
        print(json.dumps(shares))
    elif not dry_run:
        show_verdicts(Terminal(), shares)


def train_decontextualizer(
    examples: Annotated[Path, typer.Argument(metavar="FILE", help="JSON Lines in the layout of Choi et al. 2021.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")],
    model: Annotated[str, typer.Option(metavar="NAME", help="The model to start from.")] = "google-t5/t5-base",
    epochs: Annotated[int, typer.Option(min=1, help="Passes over the examples.")] = 3,
    batch_size: Annotated[int, typer.Option(help="Examples in one step.")] = 8,
    learning_rate: Annotated[float, typer.Option(help="The peak rate.")] = 3e-4,
    seed: Seed = 0,
) -> None:
    """Fine-tune a sequence-to-sequence model that makes sentences stand alone."""
    from raybias.io.destinations import claim_folder
    from raybias.training.settings import Training

    claim = claim_folder(out)
    settings = from_flags(Training, batch_size=batch_size, learning_rate=learning_rate, zero_stage=None)
    with quiet_terminal() as terminal:
        from raybias.tasks import decontextualizer

        pairs = decontextualizer.read_choi(examples)
        settings = settings.model_copy(update={"steps": math.ceil(epochs * len(pairs) / batch_size)})
        terminal.say(f"{len(pairs):,} examples, {settings.steps:,} steps")
        decontextualizer.train_decontextualizer(pairs, model, settings, seed, claim, terminal.say)
        terminal.say(f"Wrote {claim.folder}. Name it as the decontextualizer seq2seq:{claim.folder}")
