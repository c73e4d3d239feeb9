"""Sweeps that nobody trained: their folders hold made-up answers."""

from dataclasses import replace

from raybias import load_sweep
from raybias.config.presets import load_settings
from raybias.corpus.store import save_corpus
from raybias.results.comparison import build_results
from raybias.results.manifest import Manifest
from raybias.results.outcome import Outcome
from raybias.results.trials import Trial, TrialFolder, predictions_file
from raybias.scoring.by_position import score
from raybias.scoring.predictions import Prediction, write_predictions
from raybias.version import METHOD_VERSION

AR, SHUFFLE, DROPOUT, QUIZ = {}, {"recipe.shuffle": True}, {"recipe.dropout": True}, {"recipe.quiz": True}
NOISE = {"recipe.dar": True, "recipe.noise_ratio": 0.1}
ASKED = [Prediction(str(n), str(n), "Q?", ["yes"], 1 + n % 2, str(1 + n % 2), None, "no") for n in range(100)]


def right(count, asked=ASKED):
    """Answers of which the first `count` are right."""
    return [replace(p, prediction=p.answers[0]) for p in asked[:count]] + asked[count:]


def made_up_sweep(out, rows, *overrides, preset="laptop", corpus=None, fingerprint="abc", notes=()):
    """Each row is (params, val, test), and then any dict of the trial's other fields or its `tokens`.

    Val and test are each a list of predictions, or how many of the 100 `ASKED` are right. None makes the trial fail.
    """
    settings, trials = load_settings(preset, overrides), []
    if settings.search.objective == "auto":
        settings = load_settings(preset, [*overrides, "search.objective=em_mean"])
    summary = {"synthetic": False, "fingerprint": fingerprint, "documents": 100, "questions": 100, "by_split": {}}
    if corpus:
        save_corpus(corpus, out / "corpus", {})
    facts = {"id": "id", "name": out.name, "machine": "two cores", "started": 1.0, "code": {}, "notes": list(notes)}
    facts |= {"corpus": corpus.summary() if corpus else summary, "seconds": 1.0, "store": ""}
    Manifest(settings=settings.flat(), method_version=METHOD_VERSION, **facts).save(out)
    for number, (params, val, test, *more) in enumerate(rows, start=1):
        own, fields = (
            settings.with_params(params),
            {"status": "finished", "chosen_by": "preset", "method_version": METHOD_VERSION} | dict(*more),
        )
        outcome = {"steps": 9, "hosts": [], "seconds": {}, "tokens": fields.pop("tokens", 100)}
        trial = Trial(f"{number:02d}-{own.recipe_name}", own.recipe_name, params, **fields)
        trial.settings, trial.traits, folder = own.of_trial(), own.traits, TrialFolder.of(out, trial.name)
        if val is None:
            trial.status, trial.error = "failed", "out of memory"
        else:
            for split, run in {"val": val, "test": test}.items():
                answers = right(run) if isinstance(run, int) else run
                write_predictions(folder.path / predictions_file(split), answers)
                outcome[split] = score(answers).as_json()
            Outcome(**outcome).write(folder.outcome, 1)
            trial.curve = {9: outcome["val"][settings.search.objective]}
        trial.save(folder)
        trials.append(trial)
    build_results(settings.spec.results, trials, out, 1.0).save(out)
    return load_sweep(out)
