import pytest

from raybias.config.presets import load_settings
from raybias.config.settings import Range
from raybias.errors import InputError
from raybias.sweep.planning.search import Search


@pytest.mark.parametrize(("preset", "steps", "dropout"), [("synthlang", 1800, 0.5), ("wiki2023", 3000, 0.2)])
def test_the_paper_presets_hold_the_papers_settings(preset, steps, dropout):
    expected = {
        "training.steps": steps,
        "training.batch_size": 256,
        "training.learning_rate": 1e-5,
        "training.decay": "linear",
        "training.weight_decay": 0,
        "training.zero_stage": 3,
        "encoding.max_tokens": 512,
        "encoding.cut_vocabulary": False,
        "recipe.noise_ratio": 0.2,
        "recipe.dropout_rate": dropout,
        "evaluation.temperature": 0.6,
        "evaluation.top_k": 50,
        "evaluation.repetition_penalty": 1.2,
        "search.early_stopping": False,
    }
    settings = load_settings(preset).flat()
    assert {key: settings[key] for key in expected} == expected


@pytest.mark.parametrize("size", ["base", "large"])
@pytest.mark.parametrize("encoder", ["bert", "roberta", "spanbert"])
def test_the_readers_presets_hold_their_papers_settings(encoder, size):
    settings = load_settings(f"{encoder}-{size}").flat()
    keys = ("task", "training.batch_size", "reader.epochs", "encoding.max_tokens", "training.learning_rate")
    assert [settings[key] for key in keys] == ["reader", 8, 2, 384, 2e-5]
    assert f"/{encoder}-{size}" in settings["model"]


@pytest.mark.parametrize(
    ("preset", "arguments"),
    [
        ("laptop", ["reader.questions=5"]),
        ("reader", ["recipe.dar=true"]),
        ("reader", ["reader.method=moved", "reader.force=true"]),
        ("reader", ["training.steps=5", "reader.epochs=2"]),
    ],
)
def test_a_setting_that_no_trial_would_read_is_refused(preset, arguments):
    with pytest.raises(InputError, match="has no effect"):
        load_settings(preset, arguments)


def test_a_file_extends_a_preset_and_arguments_come_last(tmp_path):
    (tmp_path / "my run.yaml").write_bytes(
        "extends: laptop\r\ntraining:\r\n  steps: 7\r\n  learning_rate: 3e-4\r\nseed: 1\r\n".encode("utf-16")
    )
    settings = load_settings(str(tmp_path / "my run.yaml"), ["seed=2", "corpus=2024"])
    assert (settings.training.steps, settings.training.learning_rate, settings.training.beta2) == (7, 3e-4, 0.95)
    assert (settings.seed, settings.corpus, settings.name) == (2, "2024", "my_run")


@pytest.mark.parametrize(
    ("arguments", "cut"),
    [
        (["model=EleutherAI/pythia-14m"], True),
        (["model=other"], False),
        (["encoding.cut_vocabulary=true", "model=other"], True),
    ],
)
def test_another_model_than_the_presets_keeps_its_whole_vocabulary_unless_asked(arguments, cut, tmp_path):
    (tmp_path / "p.yaml").write_text("\n".join(["extends: smoke", *(one.replace("=", ": ") for one in arguments)]))
    for settings in (load_settings("laptop", arguments), load_settings(str(tmp_path / "p.yaml"))):
        assert settings.encoding.cut_vocabulary == cut


def test_giving_a_searched_setting_a_value_fixes_it():
    settings = load_settings("laptop", ["recipe.noise_ratio=0.11"])
    assert "recipe.noise_ratio" not in settings.search.space
    assert {settings.with_params(start).recipe.noise_ratio for start in settings.search.start_with} == {0.11}


@pytest.mark.parametrize("argument", ["recipe.dar=false", "search.space.recipe.dar=null"])
def test_switching_a_recipe_off_takes_its_settings_out_of_the_search(argument):
    assert set(load_settings("laptop", [argument]).search.space) == {
        "recipe.shuffle",
        "recipe.dropout",
        "recipe.dropout_rate",
    }


def test_a_setting_can_join_or_leave_the_space_and_a_whole_space_replaces_it(tmp_path):
    joining = "search.space.training.learning_rate={low: 1e-4, high: 1e-3, log: true}"
    space = load_settings("laptop", [joining, "search.space.recipe.shuffle=null"]).search.space
    assert space["training.learning_rate"] == Range(low=1e-4, high=1e-3, log=True)
    assert "recipe.dar" in space
    assert "recipe.shuffle" not in space
    (tmp_path / "p.yaml").write_text("extends: laptop\nsearch:\n  space:\n    training:\n      steps: [5, 9]\n")
    assert load_settings(str(tmp_path / "p.yaml")).search.space == {"training.steps": [5, 9]}


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("trainig.steps=5", "unknown setting trainig.steps; the nearest is training.steps"),
        ("noise_ratio=0.1", "the nearest is recipe.noise_ratio"),
        ("recipe.noise_ratio=-0.1", "recipe.noise_ratio: should be greater than or equal to 0"),
        ("recipe.noise_ratio=.nan", "should be a finite number"),
        ("recipe.noise_ratio=true", "should be a valid number"),
        ("recipe.question_share=1", "would leave the AR baseline no documents"),
        ("training.zero_stage=4", "less than or equal to 3"),
        ("training.steps", "expected key=value"),
        ("training.steps=", "has no value"),
        ("training=5", "is a group of settings"),
        ("training.steps=[1", "cannot be read"),
        ("name=../up", "should match pattern"),
        ("synthlang.people=50", "leave none of the 50 people"),
        ("search.space.recipe.noise_ratio={low: 0.1, high: 2}", "less than or equal to 1, not 2"),
        ("search.space.recipe.noise_ratio={low: 0.3, high: 0.1}", "low must be below high"),
        ("search.space.recipe.dar=[]", "should not be empty"),
        ("lr=1e-4", "the nearest is training.learning_rate"),
        ("search.space={recipe.noise_ratio: [0.1, 0.2]}", "no effect unless recipe.dar is true"),
        ("search.start_with=[{recipe.noise_ratio: 0.1}]", "no effect without recipe.dar"),
        ("search.space.synthlang.people=[300]", "cannot be searched"),
        ("search.start_with=[{recipe.dra: true}]", "the nearest is recipe.dar"),
        ("search.method=grid", "needs a list of values"),
    ],
)
def test_a_bad_argument_is_refused_with_its_cause(argument, message):
    with pytest.raises(InputError, match=message):
        load_settings("laptop", [argument])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model: m\ntraining:\n  stepz: 5\n", "p.yaml:3: unknown setting training.stepz"),
        ("model: m\nrecipe:\n  dar: true\n  noise_ratio: 20\n", "p.yaml:4: recipe.noise_ratio: should be less"),
        ("model: m\nseed: 1\nseed: 2\n", "p.yaml:3: seed is already set at"),
        ("model: m\n\tseed: 1\n", "p.yaml:2: broken YAML"),
        ("extends: p.yaml\n", "p.yaml:1: extends p.yaml, which leads back"),
        ("extends: labtop\n", "p.yaml:1: extends .*labtop: no such preset"),
        ("seed: 1\n", "p.yaml: model: model must be given"),
        ("model: m\nsearch:\n  early_stopping: true\n", "p.yaml:3: early stopping needs scores"),
    ],
)
def test_a_bad_preset_is_named_by_file_line_and_cause(tmp_path, text, message):
    (tmp_path / "p.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_settings(str(tmp_path / "p.yaml"))


def test_a_preset_without_a_file_differs_from_its_parent_in_name_and_model_and_can_be_extended(tmp_path):
    (tmp_path / "mine.yaml").write_text("extends: zephyr-7b")
    expected = load_settings("synthlang").flat() | {"model": "HuggingFaceH4/zephyr-7b-beta"}
    assert load_settings("zephyr-7b").flat() == expected | {"name": "zephyr-7b"}
    assert load_settings(str(tmp_path / "mine.yaml")).flat() == expected | {"name": "mine"}


def test_the_film_comparisons_have_guessing_the_papers_best_and_our_recipe():
    for settings in (load_settings(preset, []) for preset in ("film", "film-7b")):
        names = {settings.with_params(one.params).recipe.label for one in Search(settings, real_text=True).fixed}
        assert names >= {"ar", "questions_only", "dar0.2+shuffle+dropout0.2", "dar0.05+fragments"}
    assert (settings.model, settings.training.batch_size) == ("meta-llama/Llama-2-7b-chat-hf", 256)


@pytest.mark.parametrize(
    ("overrides", "rate"),
    [
        ([], 0.5),
        (["model=own", "training.zero_stage=0"], 0.5),
        (["training.learning_rate=0.3"], 0.3),
        (["model=other"], 0.1),
        (["training.zero_stage=2"], 0.1),
        (["training.optimizer=adamw"], 0.1),
        (["search.space.model=[own, other]"], 0.1),
        (["search.start_with=[{training.zero_stage: 1}]"], 0.1),
    ],
)
def test_tuned_settings_hold_only_for_what_they_were_tuned_with(overrides, rate, tmp_path):
    tuned = "tuned:\n  training: {optimizer: muon, learning_rate: 0.5}"
    (file := tmp_path / "own.yaml").write_text(f"model: own\n{tuned}\ntraining: {{learning_rate: 0.1}}")
    training = load_settings(str(file), overrides).training
    assert (training.learning_rate, training.optimizer) == (rate, "adamw" if rate == 0.1 else "muon")


@pytest.mark.parametrize(
    ("preset", "searched", "length"),
    [
        ("laptop", "training.corpus_multiple=[70, 280]", ("training.corpus_multiple", 140)),
        ("laptop", "training.tokens=[1e6, 4e6]", ("training.tokens", 4_000_000)),
        ("laptop", "training.passes={low: 50, high: 200}", ("training.passes", 200)),
        ("laptop", "training.steps=[2000, 5000]", ("training.steps", 5000)),
        ("laptop", "training.steps={low: 5, high: 500}", ("training.steps", 500)),
        ("laptop", "training.tokens={low: 1e6, high: 4e6, log: true}", ("training.tokens", 4_000_000)),
        ("laptop", "training.tokens=[1e6, null]", ("training.tokens", 1_000_000)),
        ("teach", "training.steps=[100, 200]", ("training.steps", 200)),
        ("smoke", "training.steps=[10, 20]", ("training.steps", 60)),
        ("reader", "reader.epochs=[2, 3]", ("reader.epochs", 1)),
    ],
)
def test_searching_the_length_leaves_the_baseline_a_length_that_was_asked_for(preset, searched, length):
    settings = load_settings(preset, [f"search.space.{searched}"])
    baseline = settings.with_params(Search(settings, real_text=False).first).flat()
    key = next(filter(baseline.get, settings.spec.budget_keys), "training.steps")
    assert (key, baseline[key]) == length
