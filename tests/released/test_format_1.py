"""What the first release stored opens, reports, resumes, exports and answers. Never change the archive to pass."""

import json
from pathlib import Path

import pytest

from raybias import Reader
from raybias.scoring.predictions import read_predictions

pytestmark = pytest.mark.usefixtures("released")

KILLED = ["name=killed", "recipe.dar=true", "training.steps=400", "training.checkpoint_every=200"]


def said(path):
    return [(prediction.id, prediction.prediction) for prediction in read_predictions(Path(path))]


def stored(path):
    return json.loads(Path(path).read_text())


@pytest.mark.parametrize(("name", "documents", "questions"), [("corpus", 10, 27), ("reader-corpus", 20, 60)])
def test_a_corpus_opens_whole(cli, name, documents, questions):
    shown = json.loads(cli("corpus", "show", name, "--json").stdout)
    assert (shown["documents"], shown["questions"]) == (documents, questions)
    assert shown["fingerprint"] == stored(f"{name}/corpus.json")["fingerprint"]


def test_a_corpus_exports_as_it_did(cli):
    cli("corpus", "export", "corpus", "--out", "again")
    for name in ("documents.jsonl", "questions.jsonl"):
        assert Path("again", name).read_text() == Path("exported-corpus", name).read_text()


# Pooling works out its own intervals. The reader's test has so few documents that these are wider than those stored.
WIDER = {"01-biased": (0, 50), "02-normal": (8.3, 58.3), "03-unanswerable": (8.3, 58.3)}


@pytest.mark.parametrize("sweep", ["runs/recall", "runs/reader"])
def test_a_sweep_reports_and_pools_every_trial_with_its_scores(cli, sweep):
    trials = stored(f"{sweep}/results.json")["trials"]
    cli("report", sweep)
    assert all(trial["name"] in Path("report.html").read_text() for trial in trials)
    rows = json.loads(cli("pool", sweep, "--each", "--json").stdout)["rows"]
    pooled = {row["name"]: row["test"] for row in rows}
    for trial in trials:
        figures = {key: value for key, value in trial["test"].items() if key.startswith(("em_", "f1_"))}
        now = pooled[trial["name"]]
        if wider := WIDER.get(trial["name"]):
            assert (now["em_overall_low"], now["em_overall_high"]) == pytest.approx(wider, abs=0.1)
            figures = {key: value for key, value in figures.items() if not key.endswith(("_low", "_high"))}
        assert {key: now[key] for key in figures} == figures


def test_a_quiz_that_was_named_best_is_ranked_apart_and_an_unmatched_gain_is_gone(cli):
    assert stored("runs/recall/results.json")["best"] == "04-quiz"
    assert "Wrote 01-ar" in cli("export", "runs/recall", "--out", "best").stdout
    rows = json.loads(cli("pool", "runs/recall", "--each", "--json").stdout)["rows"]
    assert (rows[-1]["name"], rows[-1]["ranked_apart"]) == ("04-quiz", True)
    assert next(row["test_gain"] for row in rows if row["name"] == "03-shuffle") is None


@pytest.mark.parametrize(
    ("sweep", "trial", "corpus", "export"),
    [
        ("runs/recall", "03-shuffle", "corpus", "exported-model"),
        ("runs/reader", "03-unanswerable", "reader-corpus", "exported-reader"),
    ],
)
def test_the_old_export_and_a_new_one_answer_as_their_trial_did(cli, sweep, trial, corpus, export):
    cli("export", sweep, "--trial", trial, "--out", "new")
    for model in (export, "new"):
        cli("evaluate", model, corpus, "--out", f"{model}.jsonl")
        assert said(f"{model}.jsonl") == said(f"{sweep}/trials/{trial}/predictions/test.jsonl")
        assert "was trained on" in cli("evaluate", model, corpus, "--split", "train", status=2).stderr


def test_an_exported_model_and_an_exported_reader_are_asked(cli):
    first = read_predictions(Path("runs/recall/trials/03-shuffle/predictions/test.jsonl"))[0]
    assert cli("ask", "exported-model", first.question).stdout == f"{first.prediction}\n"
    text = "Ship 1 left Oslo. It passed Lima."
    answer = Reader("exported-reader", force=True).ask("Which port has it passed?", text)
    assert answer.text == text[answer.start : answer.end] != ""


@pytest.mark.usefixtures("without_ray")
def test_a_killed_sweep_resumes_from_its_checkpoint(cli):
    before = stored("runs/killed/trials/01-dar/history.json")["reports"]
    # The command that the first release printed works, and so does the folder alone.
    cli("train", "--preset", "recall.yaml", *KILLED, "training.zero_stage=2", "--resume", "--dry-run")
    cli("sweep", "--resume", "--out", "runs/killed")
    after = stored("runs/killed/trials/01-dar/history.json")["reports"]
    assert (after[: len(before)], after[len(before)]["step"], after[-1]["step"]) == (before, 220, 400)
    assert after[len(before)]["train"]["loss"] == pytest.approx(before[-1]["train"]["loss"], rel=0.3)
    assert stored("runs/killed/results.json")["best"] == "01-dar"
    assert Path("runs/killed/model/model.safetensors").is_file()
