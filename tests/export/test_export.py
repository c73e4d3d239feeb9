"""From a sweep with a user's recipe, adapters and finalists to the model and the report that it leaves."""

import io
import json
import shutil
from contextlib import chdir, redirect_stdout

import pytest
import yaml

from raybias import InProcessExecutor, run_sweep
from raybias.scoring.predictions import read_predictions
from raybias.tasks.recall.data.tokens import Tokens
from tests.commands import ROOT
from tests.tasks.recall.test_model_folder import snippet

pytestmark = pytest.mark.usefixtures("without_ray", "untracked")

SHARED = ["training.lora_rank=4", "training.tokens=8000", "training.batch_size=8", "training.learning_rate=0.03"]
SHARED += ["training.zero_stage=null", "recipe.custom=mine.py:Windows(size=2)"]


@pytest.fixture(scope="module")
def folder(llama, synthetic_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    shutil.copy(ROOT / "examples" / "recipes.py", folder / "mine.py")
    (folder / "p.yaml").write_text(f"model: {llama.name}\ncorpus: {synthetic_folder}\nevaluation: {{analyse: true}}\n")
    search = {"search.baselines": False, "search.start_with": [{}], "search.trials": 1, "search.finalists": 1}
    settings = (
        {key: yaml.safe_load(text) for key, text in (one.split("=", 1) for one in SHARED)}
        | search
        | {"search.reruns": 2}
    )
    with chdir(folder), redirect_stdout(io.StringIO()) as shown:
        run_sweep("p.yaml", settings, executor=InProcessExecutor())
    assert "The top recipes on 2 fresh seeds" in shown.getvalue()
    return folder


@pytest.fixture
def raybias(cli, folder, monkeypatch):
    monkeypatch.chdir(folder)
    return lambda *arguments: cli(*arguments).stdout


def results_of(folder, name="p"):
    return json.loads((folder / "runs" / name / "results.json").read_text())


def test_every_trial_keeps_the_budget_and_says_what_it_forgot(folder):
    trials = results_of(folder)["trials"]
    assert [(t["recipe"], t["seed"]) for t in trials] == [("Windows", seed) for seed in (0, 1000, 1001)]
    assert [trial["tokens"] for trial in trials] == pytest.approx([8000] * 3, rel=0.05)
    before, after = ({trial["unrelated_perplexity"][when] for trial in trials} for when in ("before", "after"))
    assert (len(before), len(after), trials[0]["analysis"]["documents"]) == (1, 3, 2)
    assert "<h2>Finalists: " in (folder / "runs" / "p" / "report.html").read_text()


def test_the_exported_model_gives_the_recorded_answers_in_plain_transformers(folder, raybias):
    out = folder / "runs" / "p"
    recorded = read_predictions(out / "trials" / results_of(folder)["best"] / "predictions" / "test.jsonl")
    program = {}
    with chdir(out / "model"):
        exec(snippet(out / "model"), program)
    assert [program["ask"](p.question) for p in recorded] == [p.prediction for p in recorded]
    said = json.loads(raybias("ask", out / "model", recorded[0].question, "--json"))
    assert said["text"] == said["answer"] == recorded[0].prediction


def test_evaluating_a_checkpoint_repeats_its_trials_scores(folder, raybias, synthetic_folder):
    trial = folder / "runs" / "p" / "trials" / "03-Windows"
    raybias(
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


def test_a_refit_trains_on_every_question_and_its_card_says_whose_the_scores_are(folder, raybias, corpus):
    raybias("export", "runs/p", "--trial", "02-Windows", "--refit", "--out", "refitted")
    assert len(Tokens.load(folder / "runs/p/refits/02-Windows/tokens").questions) == len(corpus.questions)
    assert "not of these weights.** They come from trial 02-Windows" in (folder / "refitted" / "README.md").read_text()


def test_one_recipe_takes_over_its_twin_from_a_neighbouring_sweep(folder, raybias):
    (folder / "q.yaml").write_text("extends: p.yaml\nsearch: {reuse: true}\n")
    raybias("train", "--preset", "q.yaml", *SHARED, "seed=1001")
    (trial,), twin = results_of(folder, "train")["trials"], results_of(folder)["trials"][2]
    assert (trial["copy_of"], trial["unrelated_perplexity"]) == ("p/03-Windows", twin["unrelated_perplexity"])
