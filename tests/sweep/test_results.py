from dataclasses import replace
from pathlib import Path

import pytest

from raybias.corpus.store import save_corpus
from raybias.errors import InputError
from raybias.io.storage import write_json
from raybias.reporting.leaderboard import cautions, show_leaderboard
from raybias.reporting.terminal import Terminal
from raybias.results.building import build_results, chosen_model, pool_over_seeds
from raybias.results.format_1 import traits_of
from raybias.results.layout import read_manifest, write_manifest
from raybias.results.trials import Trial, TrialFolder, load_trials
from raybias.scoring.by_position import score
from raybias.scoring.predictions import Prediction, write_predictions
from raybias.sweep.folder import check_unchanged, claimed_folder, describe
from raybias.sweep.plan import make_plan
from raybias.sweep.presets import load_settings
from tests import tiny

ASKED = [Prediction(str(n), str(n), "Q?", ["yes"], 1 + n % 2, str(1 + n % 2), None, "no") for n in range(100)]


def sweep(out, rows, *overrides, fingerprint="abc"):
    """Each row is (name, status, val score, test score), and then any params."""
    settings, trials = load_settings("laptop", overrides), []
    facts = {"machine": "", "corpus": {"synthetic": True, "fingerprint": fingerprint}, "notes": []}
    facts |= {"model_files": {}, "recipe_files": {}}
    write_manifest(out, {"settings": settings.flat(), "model_revisions": {}, **facts})
    for name, status, val, test, *params in rows:
        error = "out of memory" * (val is None)
        trials.append(Trial(name, name[3:], dict(*params), "preset", status, error, curve={1: val}))
        trials[-1].settings = settings.with_params(trials[-1].params).of_trial()
        trials[-1].traits = traits_of(name[3:], settings.flat() | trials[-1].settings)
        trials[-1].save(folder := TrialFolder.of(out, name))
        if val is not None:
            runs = [[replace(p, prediction="yes") for p in ASKED[:right]] + ASKED[right:] for right in (val, test)]
            write_predictions(folder.predictions("test"), runs[1])
            folder.write_outcome({"steps": 1, "tokens": 1, "val": score(runs[0]), "test": score(runs[1])})
    results = build_results(settings, trials, out, 1.0)
    write_json(out / "results.json", results)
    return results


@pytest.mark.parametrize(("tokens", "said"), [(105, False), (124, True)])
def test_a_winner_that_read_more_than_the_baseline_is_said_to_have(tokens, said, tmp_path):
    results = sweep(tmp_path, [("01-ar", "finished", 10, 10), ("02-shuffle", "finished", 50, 50)])
    results["trials"][0]["tokens"], results["trials"][1]["tokens"] = 100, tokens
    assert cautions(results) == ["It read 24% more tokens than AR; training.tokens evens that out."] * said


def test_the_best_and_the_baseline_are_chosen_on_val_among_finished_recipes(tmp_path, capsys):
    results = sweep(
        tmp_path,
        [
            ("01-ar", "finished", 10, 30),
            ("02-questions_only", "finished", 70, 20, {"recipe.question_share": 1.0}),
            ("03-ar", "finished", 20, 12),
            ("04-dar", "finished", 60, 40),
            ("05-shuffle", "finished", 50, 98),
            ("06-dropout", "stopped", 90, 90),
            ("07-dar", "failed", None, None),
        ],
    )
    assert (results["best"], results["baseline"]) == ("04-dar", "03-ar")
    gains = [trial["test_gain"] and trial["test_gain"]["em_mean"] for trial in results["trials"]]
    assert gains == pytest.approx([None, -10, None, 28, 86, 78, None])
    show_leaderboard(Terminal(), results)
    shown = capsys.readouterr().out
    for expected in (
        "+28.0 [",
        "on one seed",
        "07-dar failed: out of memory",
        "no recipe beats training on the questions",
    ):
        assert expected in shown


@pytest.mark.parametrize(("rival", "tie"), [(30, False), (70, True)])
def test_the_normal_reader_is_never_best_and_the_best_does_not_tie_with_itself(rival, tie, tmp_path, capsys):
    scores = {"01-normal": 75, "02-moved": 70, "03-mixin": rival}
    show_leaderboard(Terminal(), sweep(tmp_path, [(name, "finished", val, 50) for name, val in scores.items()]))
    shown = capsys.readouterr().out
    assert ("Best on val: 02-moved" in shown, "ties" in shown, "ties on val with 03-mixin" in shown) == (True, tie, tie)


def test_scores_are_split_by_how_answers_were_located_and_by_generator(tmp_path, capsys, monkeypatch):
    kinds = [("answer_text", None)] * 40 + [("similarity", None)] * 40 + [("generator", "cloze")] * 20
    mixed = [replace(p, located_by=how, generator=who) for p, (how, who) in zip(ASKED, kinds, strict=True)]
    monkeypatch.setattr(f"{__name__}.ASKED", mixed)
    results = sweep(tmp_path, [("01-ar", "finished", 10, 50)])
    by = {
        name: {kind: s["em_overall"] for kind, s in kinds.items()}
        for name, kinds in results["trials"][0]["test_by"].items()
    }
    assert by == {
        "located_by": {"answer_text": 100, "similarity": 25, "generator": 0},
        "generator": {"imported": 62.5, "cloze": 0},
    }
    show_leaderboard(Terminal(), results)
    assert "01-ar, similarity" in capsys.readouterr().out


def test_pooling_averages_sweeps_that_differ_only_in_seed(tmp_path):
    for seed, (plain, best) in enumerate([(10, 50), (20, 80)]):
        rows = [("01-ar", "finished", 0, plain), ("02-dar", "finished", 9, best)]
        sweep(tmp_path / str(seed), rows, f"seed={seed}")
    pooled = pool_over_seeds([tmp_path / "0", tmp_path / "1"])
    assert [scores["em_mean"] for scores in pooled.values()] == pytest.approx([15, 65, 50])
    with pytest.raises(InputError, match="has the same seed"):
        pool_over_seeds([tmp_path / "0", tmp_path / "0"])
    sweep(tmp_path / "2", rows, "seed=2", "training.steps=5")
    with pytest.raises(InputError, match=r"training\.steps is 5, but 1000"):
        pool_over_seeds([tmp_path / "0", tmp_path / "2"])
    for seed in (3, 4):
        sweep(tmp_path / str(seed), rows, f"seed={seed}", "corpus=mine", fingerprint=f"edit-{seed}")
    with pytest.raises(InputError, match="the corpus is edit-4, but edit-3"):
        pool_over_seeds([tmp_path / "3", tmp_path / "4"])


QUARTER = {"recipe.question_share": 0.25}


def test_each_gain_is_over_the_baseline_that_differs_in_the_recipe_alone(tmp_path):
    rows = [
        ("01-ar", "finished", 10, 10),
        ("02-shuffle", "finished", 90, 90, {"recipe.shuffle": True} | QUARTER),
        ("03-dar", "finished", 20, 20, {"recipe.dar": True}),
        ("04-dar", "finished", 30, 30, {"recipe.dar": True, "training.learning_rate": 1e-3}),
        ("05-ar", "finished", 5, 60, QUARTER),
    ]
    results = sweep(tmp_path / "whole", rows)
    assert (results["best"], results["baseline"]) == ("02-shuffle", "05-ar")
    gains = [trial["test_gain"] and trial["test_gain"]["em_mean"] for trial in results["trials"]]
    assert gains == pytest.approx([None, 30, 10, None, None])
    assert cautions(results) == ["Its baseline is 05-ar, but 01-ar does better on val."]

    results = sweep(tmp_path / "cut short", rows[:4])
    assert (results["baseline"], results["trials"][1]["test_gain"]) == (None, None)
    assert pool_over_seeds([tmp_path / "cut short"])["gain"] is None


def test_a_quiz_is_ranked_apart_and_exported_only_if_nothing_else_was_asked_for(tmp_path, capsys):
    quiz = ("02-quiz", "finished", 90, 90, {"recipe.quiz": True})
    results = sweep(tmp_path / "both", [("01-ar", "finished", 10, 10), quiz, ("03-dar", "finished", 20, 20)])
    assert (results["best"], results["best_apart"], chosen_model(results)) == ("03-dar", "02-quiz", "03-dar")
    show_leaderboard(Terminal(), results)
    shown = capsys.readouterr().out
    assert shown.index("01-ar") < shown.index("ranked apart:") < shown.index("02-quiz")
    assert chosen_model(sweep(tmp_path / "failed", [("01-ar", "failed", None, None), quiz])) is None
    assert chosen_model(sweep(tmp_path / "alone", [quiz])) == "02-quiz"


def test_trials_of_two_versions_of_the_method_are_never_resumed_ranked_or_pooled_together(tmp_path):
    rows = [("01-ar", "finished", 10, 10), ("02-dar", "finished", 20, 20)]
    for seed in (0, 1):
        sweep(tmp_path / str(seed), rows, f"seed={seed}")
    trials = load_trials(tmp_path / "1")
    trials[1].method_version = 2
    trials[1].save(TrialFolder.of(tmp_path / "1", "02-dar"))
    with pytest.raises(InputError, match=r"is 1 in \S+01-ar and 2 in \S+02-dar"):
        build_results(load_settings("laptop"), trials, tmp_path / "1", 1.0)
    with pytest.raises(InputError, match="trained differently"):
        pool_over_seeds([tmp_path / "0", tmp_path / "1"])
    earlier = read_manifest(tmp_path / "0")
    with pytest.raises(InputError, match="cannot resume: the version of the training method was 1 and is now 2"):
        check_unchanged(tmp_path, earlier, earlier | {"method_version": 2})


def claim(out=None, resume=False, overwrite=False):
    return claimed_folder(load_settings("laptop"), out and Path(out), resume=resume, overwrite=overwrite)


@pytest.fixture
def two_sweeps(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("laptop", "laptop-2"):
        write_manifest(Path("runs", name), {})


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
        return describe(make_plan(load_settings("laptop", [f"corpus={folder}", f"model={tmp_path / 'model'}"])))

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
