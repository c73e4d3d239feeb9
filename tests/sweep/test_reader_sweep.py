"""A tiny reader from its SQuAD file, through a sweep, to an answer."""

import json
from dataclasses import asdict

import pytest

from raybias import InputError, Reader
from raybias.scoring.predictions import read_predictions
from tests import tiny_reader as tiny
from tests.sweep.scripted import runs_in

pytestmark = pytest.mark.usefixtures("without_ray", "project")


def test_a_sweep_shows_the_collapse_and_exports_a_reader_that_answers_as_its_trial_did(tmp_path, cli):
    def raybias(*arguments):
        return cli(*arguments).stdout

    encoder, train = tiny.encoder(tmp_path / "bert"), tiny.squad(tmp_path / "a")
    test = tiny.squad(tmp_path / "b", 7, first=66)
    assert "Skew: 33.3%" in raybias("corpus", "squad", "--train", train, "--test", test, "--out", "ships")
    settings = [f"model={encoder.name}", "corpus=ships", "reader.method=unanswerable", "reader.questions=32"]
    training = [
        "reader.epochs=20",
        "training.learning_rate=3e-3",
        "training.warmup_steps=0",
        "training.zero_stage=null",
    ]
    shown = raybias("sweep", "--preset", "reader", *settings, *training)
    assert ("table 3" in shown, "table 5" in shown) == (True, True)

    biased, normal, ours = json.loads((tmp_path / "runs/reader/results.json").read_text())["trials"]
    assert [(trial["recipe"], trial["steps"]) for trial in (biased, normal, ours)] == [
        ("biased", 40),
        ("normal", 40),
        ("unanswerable", 60),
    ]
    assert biased["test"]["f1_first"] - biased["test"]["f1_later"] > 60
    assert ours["forced"]["test"]["f1_overall"] >= ours["test"]["f1_overall"]
    assert runs_in()[1][ours["name"]].data.metrics["test/f1_later"] == ours["test"]["f1_later"]

    raybias("export", "runs/reader", "--trial", ours["name"], "--out", "model")
    raybias("evaluate", "model", test, "--out", "again.jsonl")
    theirs = read_predictions(tmp_path / "runs/reader/trials" / ours["name"] / "predictions/test.jsonl")
    again = read_predictions(tmp_path / "again.jsonl")
    assert [(p.id, p.prediction) for p in again] == [(p.id, p.prediction) for p in theirs]
    assert [p.reading["confidence"] for p in again] == pytest.approx([p.reading["confidence"] for p in theirs], 1e-3)

    question, text = "Which port has it passed?", "Ship 1 left Oslo. It passed Lima."
    answer = Reader(tmp_path / "model", force=True).ask(question, text)
    assert answer.text == text[answer.start : answer.end]
    printed = json.loads(raybias("ask", "model", question, "--text", text, "--force", "--json"))
    assert printed == pytest.approx(
        asdict(answer) | {"answer": answer.text, "evidence": answer.sentence, "source": None}
    )
    with pytest.raises(InputError, match="has not been trained to answer"):
        Reader(encoder.name)
