"""From a sweep with a user's recipe, adapters and finalists to the model and the report that it leaves."""

import json
import shutil
import sys

import pytest

from raybias.scoring.predictions import read_predictions
from raybias.tasks.recall.tokens import Tokens
from tests.commands import RAYBIAS, ROOT, run
from tests.recall.test_exporting import snippet

pytestmark = pytest.mark.slow

SHARED = ["training.lora_rank=4", "training.tokens=8000", "training.batch_size=8", "training.learning_rate=0.03"]
SHARED += ["recipe.custom=mine.py:Windows(size=2)"]


@pytest.fixture(scope="module")
def folder(llama, synthetic_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    shutil.copy(ROOT / "examples" / "recipes.py", folder / "mine.py")
    (folder / "p.yaml").write_text(f"model: {llama.name}\ncorpus: {synthetic_folder}\nevaluation: {{analyse: true}}\n")
    search = ["search.baselines=false", "search.start_with=[{}]", "search.trials=1", "search.finalists=1"]
    shown = raybias(folder, "sweep", "--preset", "p.yaml", *SHARED, *search, "search.reruns=2")
    assert "Finalists: test EM as the mean over 2 fresh seeds" in shown
    return folder


def raybias(folder, *arguments):
    done = run(RAYBIAS, *arguments, cwd=folder)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def results_of(folder, name="p"):
    return json.loads((folder / "runs" / name / "results.json").read_text())


def test_every_trial_keeps_the_budget_and_says_what_it_forgot(folder):
    trials = results_of(folder)["trials"]
    assert [(t["recipe"], t["seed"]) for t in trials] == [("Windows", seed) for seed in (0, 1000, 1001)]
    assert [trial["tokens"] for trial in trials] == pytest.approx([8000] * 3, rel=0.05)
    before, after = ({trial["unrelated_perplexity"][when] for trial in trials} for when in ("before", "after"))
    assert (len(before), len(after), trials[0]["analysis"]["documents"]) == (1, 3, 2)
    assert "<h2>Finalists</h2>" in (folder / "runs" / "p" / "report.html").read_text()


def test_the_exported_model_gives_the_recorded_answers_in_plain_transformers(folder):
    out = folder / "runs" / "p"
    recorded = read_predictions(out / "trials" / results_of(folder)["best"] / "predictions" / "test.jsonl")
    program = f"{snippet(out / 'model')}\nprint(json.dumps([ask(q) for q in {[p.question for p in recorded]}]))"
    done = run([sys.executable, "-c", program], cwd=out / "model")
    assert json.loads(done.stdout) == [p.prediction for p in recorded]
    assert json.loads(raybias(folder, "ask", out / "model", recorded[0].question, "--json")) == {
        "text": recorded[0].prediction
    }


def test_evaluating_a_checkpoint_repeats_its_trials_scores(folder, synthetic_folder):
    trial = folder / "runs" / "p" / "trials" / "03-Windows"
    raybias(
        folder,
        "evaluate",
        next(trial.glob("checkpoints/step-*")),
        synthetic_folder,
        "--split",
        "val",
        "--out",
        "a.jsonl",
    )
    again, recorded = map(read_predictions, (folder / "a.jsonl", trial / "predictions" / "val.jsonl"))
    assert [(p.id, p.group, p.prediction) for p in again] == [(p.id, p.group, p.prediction) for p in recorded]


def test_a_refit_trains_on_every_question_and_its_card_says_whose_the_scores_are(folder, corpus):
    raybias(folder, "export", "runs/p", "--trial", "02-Windows", "--refit", "--out", "refitted")
    assert len(Tokens.load(folder / "runs/p/refits/02-Windows/tokens").questions) == len(corpus.questions)
    assert "not of these weights.** They come from trial 02-Windows" in (folder / "refitted" / "README.md").read_text()


def test_one_recipe_takes_over_its_twin_from_a_neighbouring_sweep(folder):
    (folder / "q.yaml").write_text("extends: p.yaml\nsearch: {reuse: true}\n")
    raybias(folder, "train", "--preset", "q.yaml", *SHARED, "seed=1001")
    (trial,), twin = results_of(folder, "train")["trials"], results_of(folder)["trials"][2]
    assert (trial["copy_of"], trial["unrelated_perplexity"]) == ("p/03-Windows", twin["unrelated_perplexity"])
