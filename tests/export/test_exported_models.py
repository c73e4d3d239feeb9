"""What an exported model knows of its own training, and what a sweep checks before it exports or resumes."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from raybias import Reader
from raybias.analysis.sweep import Sweep
from raybias.config.presets import load_settings
from raybias.corpus.records import Question
from raybias.corpus.store import load_corpus, save_corpus
from raybias.corpus.synthetic.people import generate
from raybias.errors import InputError
from raybias.export.trial_model import Refitted, export_trial
from raybias.io.hub import find_model
from raybias.scoring.trained_on import TrainedOn
from raybias.sweep.planning.plan import make_plan
from raybias.tasks.recall.model_folder import load_asker
from tests import tiny

pytestmark = pytest.mark.usefixtures("released")


@pytest.fixture
def refitted():
    """A trial's own weights stand in for those of a refit."""
    sweep = Sweep(Path("runs/recall"))
    tokens = next(path for path in Path("runs/recall/tokens").iterdir() if len(np.load(path / "vocabulary.npy")) == 47)
    export_trial(sweep, sweep.trials["01-ar"], Path("refitted"), refitted=Refitted(sweep.folder("01-ar"), tokens))
    return "refitted"


def test_questions_that_a_model_was_trained_on_are_counted_and_left_out(cli, refitted):
    assert "was trained on 7 of these 7 questions" in cli("evaluate", refitted, "corpus", status=2).stderr

    corpus = load_corpus(Path("corpus"))
    retyped = [replace(q, id=f"new-{q.id}", text=q.text.replace(" ", "  ").upper()) for q in corpus.questions]
    new = Question("new", "d9", "Stop 4 of Ship A?", ("Oslo",), 1, "given", "test")
    save_corpus(replace(corpus, questions=(*retyped, new)), Path("more"), {})
    done = cli("evaluate", refitted, "more", "--json")
    assert (json.loads(done.stdout)["n"], json.loads(done.stdout)["trained_on"]) == (1, 7)
    assert "left out of its score" in done.stderr
    included = json.loads(cli("evaluate", refitted, "corpus", "--json", "--include-trained").stdout)
    assert (included["n"], included["trained_on"]) == (7, 7)

    save_corpus(replace(corpus, questions=corpus.questions[1:]), Path("fewer"), {})
    done = cli("evaluate", "runs/recall/model", "fewer", "--json")  # of the first release
    assert (json.loads(done.stdout)["trained_on"], json.loads(done.stdout)["quizzed"]) == (None, True)
    assert "export it again" in done.stderr


def test_a_refit_of_the_first_release_is_known_by_its_card(cli):
    card = Path("exported-model/README.md")
    card.write_text(card.read_text().replace("They are of these weights", "These scores are not of these weights"))
    assert "was trained on 7 of these 7" in cli("evaluate", "exported-model", "corpus", status=2).stderr


def test_a_sweep_does_not_start_from_a_model_that_saw_its_test(refitted):
    with pytest.raises(InputError, match="was trained on 14 of the corpus's val and test questions"):
        make_plan(load_settings("recall.yaml", [f"model=./{refitted}"]))


def test_nor_from_one_that_saw_its_generated_test_or_was_quizzed_on_it(refitted):
    settings = load_settings("smoke", [f"model=./{refitted}"])
    people = generate(settings.spec.generated_corpus(settings))
    TrainedOn().adding(people, reader=False, refitted=True, quizzed=False).save(Path(refitted))
    with pytest.raises(InputError, match="was trained on 100 of"):
        make_plan(settings)
    with pytest.raises(InputError, match="was quizzed on"):
        make_plan(load_settings("recall.yaml", ["model=runs/recall/model"]))


def test_no_trial_is_exported_over_a_base_model_that_has_changed(cli):
    tiny.model("llama", "llama", initializer_range=0.1)
    assert "has changed since" in cli("export", "runs/recall", "--out", "model", status=2).stderr


def test_an_exported_model_has_room_for_the_answers_of_another_corpus():
    corpus = load_corpus(Path("corpus"))
    longer = replace(corpus, questions=(replace(corpus.questions[0], answers=("Oslo " * 30,)),))
    assert list(load_asker(find_model("exported-model"), corpus=longer).notes(longer)) == []
    assert "answers end at 2 tokens" in next(load_asker(find_model("exported-model"), None, 2, longer).notes(longer))


@pytest.mark.parametrize(
    "command",
    [
        ("export", "runs/recall", "--out", "model"),
        ("report", "runs/recall"),
    ],
    ids=lambda command: command[0],
)
def test_a_sweep_whose_own_copy_of_the_corpus_changed_is_refused(cli, command):
    corpus = load_corpus(Path("corpus"))
    shutil.rmtree("runs/recall/corpus")
    save_corpus(replace(corpus, questions=corpus.questions[::-1][:-1]), Path("runs/recall/corpus"), {})
    assert "runs/recall/corpus: is not the corpus that this sweep trained on" in cli(*command, status=2).stderr


def test_a_reader_splits_sentences_in_the_language_of_its_corpus(cli):
    cli("corpus", "squad", "--train", "squad.json", "--language", "de", "--out", "german")
    german = load_corpus(Path("german"))
    assert german.language == "de"
    copy = replace(load_corpus(Path("runs/reader/corpus")), language=german.language)
    shutil.rmtree("runs/reader/corpus")
    save_corpus(copy, Path("runs/reader/corpus"), {})
    cli("export", "runs/reader", "--trial", "03-unanswerable", "--out", "reader")

    question, text = "Which port has it left?", "Oslo Str. Lima Rome."
    assert Reader("reader", force=True).ask(question, text).sentence == text
    assert json.loads(cli("ask", "reader", question, "--text", text, "--force", "--json").stdout)["sentence"] == text
    assert Reader("reader", force=True, language="en").ask(question, text).sentence != text


@pytest.mark.parametrize("name", ["recall.json", "trained_on.json"])
def test_an_export_that_has_lost_a_file_is_not_taken_for_another_model(cli, refitted, name):
    Path(refitted, name).unlink()
    assert f"lacks {name}" in cli("evaluate", refitted, "corpus", "--include-trained", status=2).stderr


def test_a_refit_runs_no_recipe_that_came_with_the_sweep(cli):
    Path("runs/recall/theirs.py").write_text("open('ran', 'w')")
    record = Path("runs/recall/trials/01-ar/trial.json")
    trial = json.loads(record.read_text())
    trial["settings"]["recipe.custom"] = "runs/recall/theirs.py:Theirs"
    manifest = Path("runs/recall/sweep.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"recipe_files": {"runs/recall/theirs.py": ""}}))
    record.write_text(json.dumps(trial))
    assert "runs no code" in cli("export", "runs/recall", "--refit", "--out", "model", status=2).stderr
    assert not Path("ran").exists()
