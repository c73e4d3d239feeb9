"""What the first release stored opens, reports, exports and answers. Never change the archive to pass."""

import json
import shlex
from pathlib import Path

import pytest

from raybias import Reader
from raybias.scoring.predictions import read_predictions
from tests.io.test_destinations import contents
from tests.sweep.test_damage import changed_inside

pytestmark = pytest.mark.usefixtures("released")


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


@pytest.mark.parametrize("sweep", ["runs/recall", "runs/reader"])
def test_a_sweep_reports_and_pools_every_trial_with_its_scores(cli, sweep):
    trials = stored(f"{sweep}/results.json")["trials"]
    cli("report", sweep)
    assert all(trial["name"] in Path("report.html").read_text() for trial in trials)
    rows = json.loads(cli("pool", sweep, "--each", "--json").stdout)["rows"]
    pooled = {row["name"]: row["test"] for row in rows}
    for trial in trials:
        figures = {key: value for key, value in trial["test"].items() if key.startswith(("em_", "f1_"))}
        figures = {key: value for key, value in figures.items() if not key.endswith(("_low", "_high"))}
        now = pooled[trial["name"]]
        assert {key: now[key] for key in figures} == pytest.approx(figures)
        # Pooling works out its own intervals, which include the chance in training.
        assert now["em_overall_low"] <= figures["em_overall"] < now["em_overall_high"]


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


@pytest.mark.usefixtures("without_ray", "undrawn")
def test_a_killed_sweep_is_not_continued_but_its_checkpoint_exports_and_the_printed_command_runs_it_again(cli):
    before = contents("runs/killed")
    refusal = cli("sweep", "--resume", "--out", "runs/killed", status=2).stderr
    assert ("the training method was 1" in refusal, contents("runs/killed")) == (True, before)
    cli("export", "runs/killed", "--trial", "01-dar", "--out", "half")
    assert "There are none: these weights are from step 200" in Path("half/README.md").read_text()
    assert cli("ask", "half", "Stop 1 of Ship A?").stdout.strip()
    cli(*shlex.split(refusal.partition("To run it again: ")[2])[1:], "training.steps=2")
    again = stored("runs/killed-again/results.json")["trials"][0]
    assert (again["name"], again["settings"]["training.zero_stage"], again["method_version"] > 1) == ("01-dar", 2, True)


def test_report_and_pool_name_the_faults_of_its_method(cli):
    shown = [cli(command, "runs/recall").stdout for command in ("report", "pool")]
    shown += [json.loads(cli("pool", "runs/recall", "--json").stdout)["warning"], Path("report.html").read_text()]
    assert all("version 1 of the training method" in text and "inexact gradient" in text for text in shown)


def test_a_checkpoint_that_was_changed_inside_is_not_exported(cli):
    (path,) = Path("runs/recall/trials/03-shuffle/checkpoints").rglob("*model_states.pt")
    changed_inside(path)
    assert str(path) in cli("export", "runs/recall", "--trial", "03-shuffle", "--out", "new", status=2).stderr
    assert not Path("new").exists()
