import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from raybias.config.entries import from_argument
from raybias.config.presets import load_settings
from raybias.config.settings import Range
from raybias.errors import InputError
from raybias.ray_backend.cluster_file import read_cluster_file


@pytest.fixture
def load(tmp_path):
    def load(text, *arguments):
        (tmp_path / "p.yaml").write_text(f"model: m\n{text}\n")
        return load_settings(str(tmp_path / "p.yaml"), arguments)

    return load


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("seed", "010", 10),
        ("seed", "09", 9),
        ("training.tokens", "2e5", 200_000),
        ("training.tokens", "2.5E5", 250_000),
        ("training.tokens", "200_000", 200_000),
        ("training.learning_rate", "1e-5", 1e-5),
        ("training.passes", "010", 10.0),
        ("training.zero_stage", "null", None),
        ("training.decay", "none", "none"),
        ("export", "no", False),
        ("export", "True", True),
        *(("name", text, text) for text in ("2026_03_14", "2026-03-14", "2026-13-45", "no", "1.10", "007", "1e5")),
        ("corpus", "1:30", "1:30"),
        ("corpus", "null", None),
    ],
)
def test_a_settings_type_decides_how_its_text_is_read(load, key, text, value):
    for settings in (load(f"{key}: {text}"), load("", f"{key}={text}")):
        assert (settings.flat()[key], type(settings.flat()[key])) == (value, type(value))


@given(st.integers(0, 10**15), st.integers(0, 3))
def test_zeros_in_front_never_change_a_number(number, zeros):
    assert from_argument(f"search.space.seed=[{'0' * zeros}{number}]")[0].value == [number]


@pytest.mark.parametrize("text", ["1:30", "0x10", "true", "1.5", "1e-3", "1e999", "2026-03-14", "[1]"])
def test_what_is_no_whole_number_is_refused_with_its_line(load, text):
    with pytest.raises(InputError, match=r"p\.yaml:2: training\.steps: should be a valid integer"):
        load(f"training.steps: {text}")


def test_types_reach_into_choices_ranges_and_starting_points(load):
    search = load(
        "search:\n  space:\n    model: [1.10, no]\n    training: {tokens: [2e5, 010]}\n"
        "    seed: {low: 010, high: 1e2, log: yes}\n  start_with: [{seed: 010, model: 007, recipe.dar: on}]"
    ).search
    assert search.space == {
        "model": ["1.10", "no"],
        "training.tokens": [200_000, 10],
        "seed": Range(low=10, high=100, log=True),
    }
    assert search.start_with == [{"seed": 10, "model": "007", "recipe.dar": True}]


def test_anchors_and_merge_keys_work_and_a_merged_key_may_be_replaced(load):
    settings = load(
        "training: &sizes {batch_size: &eight 8}\nevaluation: {<<: *sizes, every: *eight}\n"
        "search.start_with:\n- &first {seed: 1, recipe.dar: true}\n- &second {<<: *first, seed: 2}\n"
        "- {<<: [{seed: 3}, *second]}"
    )
    assert (settings.evaluation.batch_size, settings.evaluation.every) == (8, 8)
    assert settings.search.start_with == [{"seed": seed, "recipe.dar": True} for seed in (1, 2, 3)]


@pytest.mark.parametrize(
    ("text", "key", "first", "second"),
    [
        ("search.space.seed:\n  low: 1\n  high: 5\n  low: 2", "low", 3, 5),
        ("search.start_with:\n- seed: 1\n  'seed': 2", "seed", 3, 4),
        ("training: {steps: 1}\ntraining: {batch_size: 2}", "training", 2, 3),
        ("training: {steps: 1}\ntraining.steps: 2", "training.steps", 2, 3),
    ],
)
def test_a_repeated_key_is_refused_with_both_lines(load, text, key, first, second):
    with pytest.raises(InputError, match=rf"p\.yaml:{second}: {key} is already set at .*p\.yaml:{first}$"):
        load(text)


def test_a_repeated_key_is_refused_in_an_argument_and_in_a_cluster_file(load, tmp_path):
    with pytest.raises(InputError, match="low is already set"):
        load("", "search.space.seed={low: 1, high: 5, low: 2}")
    (tmp_path / "c.yaml").write_text("provider:\n  type: local\n  head_ip: a\n  head_ip: b\n")
    with pytest.raises(InputError, match=r"c\.yaml:4: head_ip is already set at .*c\.yaml:3"):
        read_cluster_file(tmp_path / "c.yaml")


def test_a_preset_and_what_it_extends_may_be_in_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "base.yaml").write_text("model: m\nseed: 4\n")
    (tmp_path / "x.yaml").write_text("extends: ~/base.yaml\n")
    assert load_settings("~/x.yaml").seed == 4


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("[" * 5000 + "]" * 5000, "nested more than 50 levels"),
        ("{a: " * 60 + "}" * 60, "nested more than 50 levels"),
        ("&self [*self]", "nested more than 50 levels"),
        ("[&n0 [1]" + "".join(f", &n{n + 1} [*n{n}, *n{n}]" for n in range(40)) + "]", "more than 100,000 values"),
        ("{[a]: 1}", "a key must be a name"),
        ("!env SEED", "the tag !env is not known"),
        ("\x01", "unacceptable character"),
    ],
    ids=range(7),
)
def test_yaml_past_the_limits_gets_a_message(load, tmp_path, value, message):
    in_file = rf"p\.yaml:2: .*{re.escape(message)}"
    with pytest.raises(InputError, match=in_file):
        load(f"seed: {value}")
    with pytest.raises(InputError, match=in_file):
        read_cluster_file(tmp_path / "p.yaml")
    with pytest.raises(InputError, match=message):
        from_argument(f"seed={value}")
