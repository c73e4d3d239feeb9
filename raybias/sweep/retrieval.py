"""Scores retrieval on a sweep's test questions, alone and with a taught model's recall, beside the best trial."""

import time
from collections.abc import Sequence

from raybias.corpus.records import Corpus
from raybias.io.file_record import FileRecord
from raybias.io.hub import find_model
from raybias.io.storage import Location
from raybias.modeling.model_sizes import measure, model_size
from raybias.pretrained.retriever import MODELS, Retriever
from raybias.results import layout
from raybias.results.records import Assisted, Cost, Retrieval, SweepResult, TrialResult
from raybias.results.trials import Trial, TrialFolder
from raybias.scoring.by_position import gain, score
from raybias.scoring.predictions import Prediction, write_predictions
from raybias.sweep.planning.plan import Plan


def score_retrieval(plan: Plan, results: SweepResult, out: Location) -> tuple[Retrieval, Assisted | None]:
    assert isinstance(plan.corpus, Corpus)
    trial = results.trial(results.to_export or results.ranked[0].name)
    folder = TrialFolder.of(out, trial.name)
    test, retriever = folder.read_predictions("test"), Retriever(plan.corpus.documents)
    started = time.perf_counter()
    found = list(map(Prediction.answered_otherwise, test, retriever.answer([one.question for one in test])))
    seconds = (time.perf_counter() - started) / len(test)
    _store(found, out, layout.RETRIEVAL)
    retrieval = Retrieval(
        **score(found).as_json(),
        unit="sentence",
        models=list(MODELS),
        cost=Cost(parameters=sum(map(_parameters, MODELS)), seconds_per_answer=seconds),
        trial=trial.name,
        trial_cost=_cost_of(plan, trial, scorings=len(Trial.load(folder).curve)),
        trial_gain=gain([test], [found], of_recipe=False),
        on_written_questions=any(one.generator for one in test),
    )
    if not trial.settings.get("recipe.chat"):
        return retrieval, None
    _store(assisted := retriever.assist(test), out, layout.ASSISTED)
    declined = 100 * sum(not one.prediction for one in assisted) / len(test)
    over_retrieval = gain([assisted], [found], of_recipe=False)
    return retrieval, Assisted(**score(assisted).as_json(), declined=declined, gain=over_retrieval)


def _store(predictions: Sequence[Prediction], out: Location, name: str) -> None:
    with FileRecord(out).writing(name) as path:
        write_predictions(path, predictions)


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
