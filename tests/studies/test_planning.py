import pytest

from raybias import InProcessExecutor
from raybias.config.presets import load_settings
from raybias.errors import InputError
from raybias.studies.catalogue import STUDIES
from raybias.studies.driver import show_study_plan
from raybias.studies.plan import Design
from tests.commands import ROOT


def trials_of(design):
    """Each trial's corpus and settings, read back as its sweep will read them."""
    for group in design.groups.values():
        settings = load_settings(group.preset, group.overrides)
        yield from ((group.data, settings.with_params(point)) for point in settings.search.start_with)


@pytest.mark.parametrize("name", STUDIES)
def test_a_paper_preset_has_the_papers_settings_and_passes_a_dry_run(name, tmp_path, capfd):
    design = Design(name, "paper", [])
    for data, trial in trials_of(design):
        training, recipe, decoding = trial.training, trial.recipe, trial.evaluation
        assert (training.batch_size, training.learning_rate, training.decay) == (256, 1e-5, "linear")
        assert (training.zero_stage, training.weight_decay, trial.encoding.max_tokens) == (3, 0, 512)
        assert training.steps / (3000 if data == "text" else 1800) in ((1, 2) if name in ("swap", "lengths") else (1,))
        assert (decoding.temperature, decoding.top_k, decoding.repetition_penalty) == (0.6, 50, 1.2)
        assert recipe.dropout_rate == (0.2 if data == "text" else 0.5)
        assert recipe.noise_ratio == 0.2 or name == "ablations"
        assert trial.synthlang is None if data == "text" else trial.synthlang.held_out == (500, 500)
    show_study_plan(design, tmp_path / "out", InProcessExecutor())
    assert f"{len(list(trials_of(design)))} trials in {len(design.groups)} sweep(s)" in capfd.readouterr().out
    assert not (tmp_path / "out").exists()
    assert f'"study", "{name}"' in (ROOT / "experiments" / f"study_{name.replace('-', '_')}.py").read_text()


def test_the_paper_moves_the_first_sentence_to_five_places_for_six_models_on_three_seeds():
    plain = [t for _, t in trials_of(Design("swap", "paper", [])) if (t.recipe.name, t.training.steps) == ("ar", 3000)]
    assert len({(trial.model, trial.encoding.swap, trial.seed) for trial in plain}) == len(plain) == 6 * 5 * 3


def test_studies_that_need_the_same_model_ask_for_the_same_trial():
    def identities(name):
        return {(data, str(trial.of_trial())) for data, trial in trials_of(Design(name, "laptop", []))}

    assert identities("perplexity") < identities("swap")
    assert identities("attention") < identities("recipes")
    assert len(identities("ablations") & identities("recipes")) == 2


def test_training_twice_as_long_doubles_whichever_budget_was_given():
    budgets = {t.training.tokens for _, t in trials_of(Design("swap", "laptop", ["training.tokens=5000"]))}
    assert budgets == {5000, 10_000}


def test_a_users_model_and_corpus_replace_the_presets():
    design = Design("models", "laptop", ["model=mine", "corpus=films"], compare=["other"])
    assert set(design.groups) == {(data, model) for data in ("text", "synthlang") for model in ("mine", "other")}
    assert {(data, trial.corpus) for data, trial in trials_of(design)} == {("text", "films"), ("synthlang", None)}


def test_the_uneven_corpus_thins_only_training_questions_and_its_paraphrases_keep_every_fact():
    corpus = Design("ablations", "laptop", []).groups["uneven", "EleutherAI/pythia-14m"].built
    asked = {split: [q.position for q in corpus.questions_in(split)] for split in ("train", "test")}
    assert asked["train"].count(1) == 220 > 1.5 * asked["train"].count(5) > 0
    assert [asked["test"].count(position) for position in range(1, 6)] == [138] * 5
    for document in corpus.documents:
        facts = [sentence.removesuffix(".").split()[-1] for sentence in document.sentences]
        assert len({document.text, *document.paraphrases}) == 5
        for text in document.paraphrases:
            assert all(fact in sentence for fact, sentence in zip(facts, text.split(". "), strict=True))


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("swop", "laptop", []), "no such study; the studies are recipes"),
        (("swap", "gpu", []), "presets are laptop and paper"),
        (("swap", "laptop", ["recipe={shuffle: true}"]), "the study decides recipe.shuffle"),
        (("swap", "laptop", ["search.trials=2"]), "the study decides search.trials"),
        (("yes-no", "laptop", ["corpus=films"]), "corpus=films: has no effect"),
        (("recipes", "laptop", ["corpus=films", "synthlang.people=50"]), "synthlang.people=50: has no effect"),
        (("recipes", "laptop", [], ["other"]), "--compare other: has no effect"),
        (("models", "laptop", [], [], 2), "--seeds: has no effect"),
        (("swap", "laptop", ["training.step=2"]), "the nearest is training.steps"),
    ],
)
def test_what_would_change_a_studys_meaning_is_refused(arguments, said):
    with pytest.raises(InputError, match=said):
        Design(*arguments)


@pytest.mark.parametrize(("arguments", "cut"), [([], True), (["encoding.cut_vocabulary=false"], False)])
def test_the_models_of_a_study_share_one_kind_of_vocabulary(arguments, cut):
    groups = Design("models", "laptop", arguments).groups.values()
    assert [group.settings.encoding.cut_vocabulary for group in groups] == [cut, cut]
