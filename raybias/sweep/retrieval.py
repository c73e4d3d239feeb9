"""Scores retrieval on a sweep's test questions, and compares the best trial with it."""

import random
import time
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from raybias.corpus.records import Corpus
from raybias.io.file_record import FileRecord
from raybias.io.hub import find_model
from raybias.io.storage import Location
from raybias.modeling.model_sizes import measure, model_size
from raybias.pretrained.retriever import MODELS, Retriever, retrievers_of
from raybias.results import layout
from raybias.results.records import Cost, Retrieval, SweepResult, TrialResult
from raybias.results.trials import Trial, TrialFolder
from raybias.scoring.by_position import gain, score
from raybias.scoring.predictions import Prediction, rule_of, write_predictions
from raybias.sweep.planning.plan import Plan

_VAL_QUESTIONS = 100  # on which the unit is chosen


def score_retrieval(plan: Plan, results: SweepResult, out: Location) -> Retrieval:
    assert isinstance(plan.corpus, Corpus)
    trial = results.trial(results.to_export or results.ranked[0].name)
    folder = TrialFolder.of(out, trial.name)
    val, test = (folder.read_predictions(split) for split in ("val", "test"))
    val = random.Random(0).sample(val, min(len(val), _VAL_QUESTIONS))
    retrievers = retrievers_of(plan.corpus.documents)
    metric = rule_of(results.objective)[1]
    unit = max(retrievers, key=lambda unit: fmean(getattr(one, metric) for one in _answered(retrievers[unit], val)))
    started = time.perf_counter()
    found = _answered(retrievers[unit], test)
    seconds = (time.perf_counter() - started) / len(test)
    with FileRecord(out).writing(layout.RETRIEVAL) as path:
        write_predictions(path, found)
    return Retrieval(
        **score(found).as_json(),
        unit=unit,
        models=list(MODELS),
        cost=Cost(parameters=sum(map(_parameters, MODELS)), seconds_per_answer=seconds),
        trial=trial.name,
        trial_cost=_cost_of(plan, trial, scorings=len(Trial.load(folder).curve)),
        trial_gain=gain([test], [found], of_recipe=False),
        on_written_questions=any(one.generator for one in test),
    )


def _answered(retriever: Retriever, asked: Sequence[Prediction]) -> list[Prediction]:
    answers = retriever.answer([one.question for one in asked])
    return [
        replace(one, prediction=answer, position_in_piece=None, recitation=None, recited=None, open_book=None)
        for one, answer in zip(asked, answers, strict=True)
    ]


def _cost_of(plan: Plan, trial: TrialResult, scorings: int) -> Cost:
    """`scorings` is how often it answered val."""
    assert trial.val
    assert trial.test
    model = trial.settings["model"]
    size = model_size(model, plan.sources[model])
    return Cost(
        parameters=size and size.parameters + sum(map(_parameters, trial.traits.readers)),
        seconds_per_answer=(trial.seconds.evaluate or 0) / (scorings * trial.val.n + trial.test.n),
    )


def _parameters(encoder: str) -> int:
    return measure(find_model(encoder, kind=None), causal=False).parameters
