from dataclasses import replace
from pathlib import Path

import pytest

from raybias.analysis.pooling import pool_best
from raybias.config.presets import load_settings
from raybias.corpus.store import save_corpus
from raybias.errors import InputError
from raybias.io.storage import write_json
from raybias.reporting.score_tables import show_leaderboard
from raybias.reporting.terminal import Terminal
from raybias.reporting.verdict import cautions
from raybias.sweep.folder import claimed_folder
from raybias.sweep.planning.plan import make_plan
from raybias.sweep.resume import check_unchanged
from tests import tiny
from tests.made_up import AR, ASKED, DROPOUT, NOISE, QUIZ, SHUFFLE, made_up_sweep, right

OTHER_SHARE = {"recipe.question_share": 0.4}


def shown(results, capsys):
    show_leaderboard(Terminal(), results)
    return capsys.readouterr().out


def gains(results):
    return [trial.test_gain and trial.test_gain.em_mean for trial in results.trials]


@pytest.mark.parametrize(("tokens", "said"), [(105, False), (124, True)])
def test_a_winner_that_read_more_than_the_baseline_is_said_to_have(tokens, said, tmp_path):
    results = made_up_sweep(tmp_path, [(AR, 10, 10), (SHUFFLE, 50, 50, {"tokens": tokens})]).results
    assert cautions(results) == ["It read 24% more tokens than AR; training.tokens evens that out."] * said


def test_the_best_and_the_baseline_are_chosen_on_val_among_finished_recipes(tmp_path, capsys):
    rows = [(AR, 10, 30), ({"recipe.question_share": 1.0}, 70, 20), (AR, 20, 12), (NOISE, 60, 40), (SHUFFLE, 50, 98)]
    results = made_up_sweep(tmp_path, [*rows, (DROPOUT, 90, 90, {"status": "stopped"}), (NOISE, None, None)]).results
    assert (results.best, results.baseline) == ("04-dar", "03-ar")
    assert gains(results) == pytest.approx([None, -10, None, 28, 86, 78, None])
    expected = (
        "+28.0 [",
        "the chance in training",
        "07-dar failed: out of memory",
        "no recipe beats training on the questions",
    )
    assert [words for words in expected if words not in shown(results, capsys)] == []


@pytest.mark.parametrize(("rival", "tie"), [(30, False), (70, True)])
def test_the_normal_reader_is_never_best_and_the_best_does_not_tie_with_itself(rival, tie, tmp_path):
    rows = [({"reader.method": name}, val, 50) for name, val in {"normal": 75, "moved": 70, "mixin": rival}.items()]
    results = made_up_sweep(tmp_path, rows, "corpus=c", preset="reader").results
    assert (results.best, cautions(results)) == ("02-moved", ["It ties on val with 03-mixin."] * tie)


def test_scores_are_split_by_how_answers_were_located_and_by_generator(tmp_path, capsys):
    kinds = [("answer_text", None)] * 40 + [("similarity", None)] * 40 + [("generator", "cloze")] * 20
    mixed = [replace(p, located_by=how, generator=who) for p, (how, who) in zip(ASKED, kinds, strict=True)]
    results = made_up_sweep(tmp_path, [(AR, 10, right(50, mixed))]).results
    assert {name: {k: s.em_overall for k, s in by.items()} for name, by in results.trials[0].test_by.items()} == {
        "located_by": {"answer_text": 100, "similarity": 25, "generator": 0},
        "generator": {"imported": 62.5, "cloze": 0},
    }
    assert "01-ar, similarity" in shown(results, capsys)


def test_each_gain_is_over_the_baseline_that_differs_in_the_recipe_alone(tmp_path):
    rows = [
        (AR, 10, 10),
        (SHUFFLE | OTHER_SHARE, 90, 90),
        (NOISE, 20, 20),
        (NOISE | {"training.learning_rate": 1e-3}, 30, 30),
    ]
    results = made_up_sweep(tmp_path / "whole", [*rows, (OTHER_SHARE, 5, 60)]).results
    assert (results.best, results.baseline) == ("02-shuffle", "05-ar")
    assert gains(results) == pytest.approx([None, 30, 10, None, None])
    assert cautions(results) == ["Its baseline is 05-ar, but 01-ar does better on val."]

    sweep = made_up_sweep(tmp_path / "cut short", rows)
    assert (sweep.results.baseline, gains(sweep.results)[1], pool_best([sweep]).as_json()["gain"]) == (None,) * 3


@pytest.mark.parametrize("failed", [False, True])
def test_a_rerun_is_said_to_have_failed_only_if_it_did(failed, tmp_path):
    """Shuffling was the finalist until a resumed trial overtook it."""
    rows = [(AR, 10, 10), (SHUFFLE, 50, 50), (NOISE, 60, 60)]
    for params, name, val in [
        (AR, "01-ar", 10),
        (SHUFFLE, "02-shuffle", 50),
        (NOISE, "03-dar", None if failed else 60),
    ]:
        rows += [(params | {"seed": seed}, val, val, {"rerun_of": name}) for seed in (1000, 1001)]
    results = made_up_sweep(tmp_path, rows, "search.finalists=1", "search.reruns=2").results
    assert [line.partition(",")[0] for line in cautions(results)] == ["A rerun of 03-dar failed"] * failed


def test_a_quiz_is_ranked_apart_and_exported_only_if_nothing_else_was_asked_for(tmp_path, capsys):
    quiz = (QUIZ, 90, 90)
    results = made_up_sweep(tmp_path / "both", [(AR, 10, 10), quiz, (NOISE, 20, 20)]).results
    assert (results.best, results.best_apart, results.to_export) == ("03-dar", "02-quiz", "03-dar")
    table = shown(results, capsys)
    assert table.index("01-ar") < table.index("02-quiz") < table.index("ranked apart") < table.index("test questions")
    assert made_up_sweep(tmp_path / "failed", [(AR, None, None), quiz]).results.to_export is None
    assert made_up_sweep(tmp_path / "alone", [quiz]).results.to_export == "01-quiz"


def test_trials_of_two_versions_of_the_method_are_never_ranked_or_pooled_together(tmp_path):
    with pytest.raises(InputError, match=r"is \d+ in \S+01-ar and 2 in \S+02-dar"):
        made_up_sweep(tmp_path / "mixed", [(AR, 10, 10), (NOISE, 20, 20, {"method_version": 2})])
    sweeps = [made_up_sweep(tmp_path / str(n), [(AR, 10, 10, {"method_version": n + 1})], f"seed={n}") for n in (0, 1)]
    with pytest.raises(InputError, match="trained differently"):
        pool_best(sweeps)


def claim(out=None, resume=False, overwrite=False):
    return claimed_folder(load_settings("laptop"), out and Path(out), resume=resume, overwrite=overwrite)


@pytest.fixture
def two_sweeps(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("laptop", "laptop-2"):
        write_json(Path("runs", name, "sweep.json"), {"format": 1})


@pytest.mark.usefixtures("two_sweeps")
def test_sweeps_started_together_get_new_folders_of_their_own():
    with claim() as first, claim() as second, claim(resume=True) as latest:
        assert [folder.name for folder in (first, second, latest)] == ["laptop-3", "laptop-4", "laptop-2"]
        with pytest.raises(InputError, match="another sweep is running"), claim(first, overwrite=True):
            pass


@pytest.mark.usefixtures("two_sweeps")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"out": "runs/laptop"}, "already holds a sweep"),
        ({"out": "runs/other", "resume": True}, "holds no sweep"),
        ({"out": "runs", "overwrite": True}, "would hold the MLflow store"),
        ({"out": Path(__file__).parent, "overwrite": True}, "did not write"),
    ],
)
def test_a_used_folder_is_never_taken_by_accident(options, message):
    with pytest.raises(InputError, match=message), claim(**options):
        pass


def test_a_resume_may_move_its_corpus_but_not_change_it_or_the_model(corpus, corpus_folder, tmp_path):
    def described(folder):
        return (make_plan(load_settings("laptop", [f"corpus={folder}", f"model={tmp_path / 'model'}"]))).definition

    tiny.model("llama", tmp_path / "model")
    earlier = described(corpus_folder)
    save_corpus(corpus, tmp_path / "moved", {})
    check_unchanged(tmp_path, earlier, described(tmp_path / "moved"))
    edited = replace(corpus, questions=(replace(corpus.questions[0], answers=("Bonn",)), *corpus.questions[1:]))
    save_corpus(edited, tmp_path / "edited", {})
    with pytest.raises(InputError, match=f"the corpus was {corpus.fingerprint} and is now {edited.fingerprint}"):
        check_unchanged(tmp_path, earlier, described(tmp_path / "edited"))
    tiny.model("llama", tmp_path / "model", initializer_range=0.1)
    with pytest.raises(InputError, match="cannot resume: the digest of"):
        check_unchanged(tmp_path, earlier, described(corpus_folder))
