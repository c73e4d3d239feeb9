"""`raybias teach` from files to Ollama, with a real writer, reader and ranker, and a tiny model to train."""

import json
from unittest.mock import Mock

import pytest

import raybias
from raybias.analysis import learned_sentences
from raybias.config.presets import load_settings
from raybias.corpus.importer import Importer
from raybias.errors import RunError
from raybias.hardware.capacity import Capacity, Node
from raybias.modeling.memory import GIB
from raybias.sweep.planning.plan import make_plan
from raybias.sweep.planning.sizing import fit
from raybias.tasks.lengths import typical_lengths
from raybias.teach.choices import preset_that_fits
from tests import tiny
from tests.commands import ROOT, require
from tests.model_servers import llama_cpp_replies, ollama_replies

SENTENCES = ["The ferry to Oslo leaves at noon.", "Its captain is Ada Quill.", "Tickets cost nine crowns."]
ASKED = {"When is the boat to Oslo?": "noon", "Who commands the ferry?": "Ada Quill"}
SMALL = ["--writer", "HuggingFaceTB/SmolLM2-135M-Instruct", "training.zero_stage=null", "training.log_every=100"]


@pytest.mark.slow
@pytest.mark.usefixtures("undrawn", "without_ray")
def test_from_files_to_ollama_and_on_to_a_changed_file(cli, project, monkeypatch):
    require("ollama", "llama-server")
    monkeypatch.setenv("XDG_CACHE_HOME", str(project / "cache"))
    (project / "ferry.md").write_text(" ".join(SENTENCES))
    (project / "sheet.csv").write_text("question,answer\n" + "".join(f"{q},{a}\n" for q, a in ASKED.items()))
    base = tiny.model("llama", project / "base", hidden_size=64, intermediate_size=128, initializer_range=0.1)
    tiny.tokenizer(tiny.CHAT, adds_start=False).save_pretrained(base.name)
    settings = [*SMALL, "training.steps=500", "training.learning_rate=0.003", "training.frozen_layers=0"]
    said = cli("teach", "ferry.md", "--questions", "sheet.csv", "--out", "one", "model=base", *settings).stdout
    assert said.index("Expected time") < said.index("Writing questions") < said.index("  retrieval    100.0")
    assert "by answer position" not in said

    sweep = raybias.load_sweep("one")
    results, (trial,) = sweep.results, sweep.results.trials
    assert list(sweep.leaderboard()["name"]) == [trial.name, "assisted", "retrieval"]
    assert [(row.position, row.f1) for row in results.retrieval.by_position] == [("1", 100), ("2", 100)]
    assert results.retrieval.trial_gain.f1_overall == pytest.approx(trial.test.f1_overall - 100)
    assisted = json.loads(cli("evaluate", "one/model", "sheet.csv", "--assisted", "--json").stdout)
    assert assisted["by_position"] == json.loads((project / "one/results.json").read_text())["assisted"]["by_position"]
    assert trial.recipe_scores["chat"]["unanswerable_answered"] < 50
    assert {one.sentence for one in learned_sentences.tried(sweep)} == set(SENTENCES)
    scores = json.loads(cli("evaluate", "one/model", "sheet.csv", "--json").stdout)
    assert scores["by_position"] == trial.test.as_json()["by_position"]
    assert scores["quizzed"]
    assert "ask about the tested facts" in (project / "one/model/README.md").read_text()
    assert (project / "one/model/model.safetensors").stat().st_mode == (project / "ferry.md").stat().st_mode

    taught = sweep.corpus.questions_in("train")[0]
    answer = json.loads(cli("ask", "one/model", taught.text, "--closed-book", "--json").stdout)
    assert (answer["evidence"], answer["source"]) == (SENTENCES[0], "ferry (ferry.md:1)")
    cli("export", "one", "--format", "gguf", "--out", "gguf")
    assert sorted(path.name for path in (project / "gguf").glob("[!.]*")) == ["Modelfile", "model.gguf"]
    replies = [ollama_replies(project, project / folder, [taught.text]) for folder in ("gguf", "one/model")]
    assert [*replies, llama_cpp_replies(project / "gguf/model.gguf", [taught.text])] == [[answer["reply"]]] * 3
    found = json.loads(cli("ask", "one/model", "What do tickets cost?", "--json").stdout)
    assert (found["answer"], found["evidence"], found["source"]) == ("nine crowns", SENTENCES[2], "ferry (ferry.md:1)")
    assert cli("ask", "one/model", "How long is the crossing to Bergen?").stdout.startswith("I don't know.")

    (project / "ferry.md").write_text(
        " ".join(["The ferry to Oslo leaves at six.", SENTENCES[1], "Dogs travel on the upper deck."])
    )
    said = cli("teach", "ferry.md", "--from", "one", "--out", "two", *SMALL, "training.steps=2", "retrieval=no").stdout
    assert "this replaces ferry.md" in said
    assert "Not learned: Dogs travel on the upper deck." in said
    assert "It forgot 0 " in said
    two = raybias.load_sweep("two")
    assert (
        two.results.trials[0].recipe_scores["chat"]["general_before"] == trial.recipe_scores["chat"]["general_before"]
    )
    assert two.manifest.settings["model"] == str(project / "one/model")
    assert "set aside:\n  When is the boat to Oslo? (noon)" in said
    assert [question.text for question in two.corpus.questions_in("test")] == ["Who commands the ferry?"]
    assert {path.stat().st_mode & 0o077 for path in (project / "cache/raybias").rglob("*")} == {0}
    assert "Sentences that were not learned" in (project / "two/report.html").read_text()


@pytest.mark.usefixtures("without_ray")
def test_a_dry_run_prints_the_plan_and_writes_nothing(cli, project):
    (project / "ferry.md").write_text(" ".join(SENTENCES))
    before = set(project.rglob("*"))
    said = cli("teach", "ferry.md", "--dry-run").stdout
    assert "3 sentences, 16 words" in said
    assert "for 200 steps.\nExpected time: about " in said
    assert set(project.rglob("*")) == before
    assert "--out: name the folder" in cli("teach", "ferry.md", status=2).stderr


@pytest.mark.usefixtures("without_ray")
@pytest.mark.parametrize(
    ("flags", "typed", "status", "said"),
    [
        ([], None, 2, "to start it, add --yes"),
        ([], "\n", 1, "nothing was started"),
        ([], "y\n", 1, "begun"),
        (["--yes"], None, 1, "begun"),
    ],
)
@pytest.mark.parametrize("length", ["steps", "passes", "tokens", "corpus_multiple"])
def test_a_job_of_over_an_hour_asks_first(length, flags, typed, status, said, cli, project, monkeypatch):
    (project / "ferry.md").write_text(" ".join(SENTENCES))
    monkeypatch.setattr("raybias.teach.driver._with_questions", Mock(side_effect=RunError("begun")))
    monkeypatch.setattr("raybias.cli.consent.sys", Mock(stdin=Mock(isatty=lambda: bool(typed), readline=lambda: typed)))
    assert (
        said
        in cli("teach", "ferry.md", "--out", "taught", f"training.{length}=1000000000", *flags, status=status).stderr
    )
    assert not (project / "taught").exists()


@pytest.mark.usefixtures("project", "without_ray")
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "name the documents"),
        (("a.md", "training.stepz=3"), "training.stepz"),
        (("a.md", "corpus=x"), "builds its own corpus"),
        (("a.md", "recipe.recite=false"), "recipe.chat needs recipe.recite"),
        (("--from", "runs"), "is not a sweep's folder"),
        (("a.md",), "a.md"),
    ],
)
def test_a_mistake_is_refused_before_any_question_is_written(cli, arguments, cause):
    done = cli("teach", *arguments, "--out", "taught", status=2)
    assert cause in done.stderr
    assert "Writing" not in done.stdout


class Card(raybias.InProcessExecutor):
    """A machine with one GPU that no work ever reaches."""

    def __init__(self, gib):
        self._gib = gib

    def capacity(self, on_wait=None):
        return Capacity("a simulated card", (Node(8, 1, 32 * GIB, self._gib * GIB),))


@pytest.mark.parametrize(
    ("gib", "overrides", "expected"),
    [
        (8, [], ("teach", [])),
        (16, [], ("teach", [])),
        (22.5, [], ("teach-gpu", [])),  # what a card that is sold as 24 GB may have
        (24, ["resources.device=cpu"], ("teach", [])),
        (1, [], ("teach", ["resources.device=cpu"])),
    ],
)
def test_the_preset_is_the_largest_that_fits_the_card(gib, overrides, expected):
    assert preset_that_fits(None, overrides, Card(gib).capacity(), print) == expected


@pytest.mark.parametrize(("gib", "preset"), [(8, "teach"), (16, "teach"), (24, "teach-gpu")])
def test_the_sweep_of_the_readmes_example_fits_the_card_with_its_real_corpus(gib, preset, tmp_path):
    bakery = Importer().run([ROOT / "examples/bakery/handbook.md"], [(ROOT / "examples/bakery/questions.csv", "train")])
    plan = make_plan(load_settings(preset), dry_run=True)
    plan.task.lengths = typical_lengths(bakery)
    sizing = fit(plan, Card(gib).capacity())
    assert (str(sizing), sizing.fits, sizing.warnings) == ("1 at a time, each on 1 CUDA worker(s)", True, [])


@pytest.mark.slow
@pytest.mark.parametrize("gib", [8, 16])
def test_on_a_small_card_the_readmes_command_says_which_model_it_takes_and_goes_on(gib, cli, project, monkeypatch):
    monkeypatch.setattr("raybias.api.ray_executor", lambda **_: Card(gib))
    monkeypatch.setattr("raybias.teach.driver.written_questions", Mock(side_effect=KeyboardInterrupt))
    bakery = ROOT / "examples/bakery"
    done = cli("teach", bakery / "handbook.md", "--questions", bakery / "questions.csv", "--out", "bakery", status=1)
    assert done.stdout.index("so the model is HuggingFaceTB/SmolLM2-135M") < done.stdout.index("Writing questions")


def test_a_preset_that_cannot_fit_is_refused_before_any_work(cli, project, monkeypatch):
    monkeypatch.setattr("raybias.api.ray_executor", lambda **_: Card(8))
    done = cli("teach", "absent.md", "--preset", "teach-gpu", "--out", "taught", status=2)
    assert "cannot fit its 8 GiB of GPU memory; set " in done.stderr
    assert "Reading" not in done.stdout


@pytest.mark.usefixtures("without_ray")
def test_ctrl_c_while_questions_are_written_says_how_to_go_on(cli, project, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(project / "cache"))
    monkeypatch.setattr("raybias.pretrained.question_writer.map_rows", Mock(side_effect=KeyboardInterrupt))
    (project / "ferry.md").write_text(" ".join(SENTENCES))
    said = cli("teach", "ferry.md", "--out", "taught", *SMALL, status=1).stderr
    assert "interrupted. The questions so far are cached; the same command goes on" in said
