from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoConfig

from raybias.errors import InputError
from raybias.io.hub import ModelSource, find_model
from raybias.modeling.memory import GIB, estimate_memory
from raybias.modeling.model_sizes import PRESET_MODELS, measure
from raybias.sweep.capacity import Capacity, Node
from raybias.sweep.plan import make_plan
from raybias.sweep.presets import load_settings
from raybias.sweep.sizing import fit
from raybias.training.settings import Training

HEAD, FOUR_L40S = Node(2), Node(48, 4, 384 * GIB, 45 * GIB)
ASLEEP = Capacity("aws", (HEAD,), (FOUR_L40S, FOUR_L40S))


def plan(preset, *overrides):
    return make_plan(load_settings(preset, overrides), dry_run=True)


@pytest.mark.parametrize(
    ("preset", "overrides", "expected"),
    [
        ("gpu", [], "8 at a time, each on 1 CUDA worker(s)"),
        ("gpu", ["resources.workers=8"], "1 at a time, each on 8 CUDA worker(s)"),
        ("gpu", ["resources.cpus_per_worker=24"], "4 at a time, each on 1 CUDA worker(s)"),
        (
            "gpu",
            ["resources.gpus_per_worker=0.3", "search.trials=100"],
            "24 at a time, each on 1 CUDA worker(s) with 0.3 of a GPU",
        ),
        ("llama2-7b", [], "2 at a time, each on 4 CUDA worker(s)"),
        ("llama2-13b", ["training.offload=all"], "2 at a time, each on 4 CUDA worker(s)"),
        ("llama2-13b", [], "1 at a time, each on 8 CUDA worker(s)"),
    ],
)
def test_trials_are_sized_from_nodes_that_are_not_yet_running(preset, overrides, expected):
    sizing = fit(plan(preset, *overrides), ASLEEP)
    assert (str(sizing), sizing.warnings) == (expected, [])


@pytest.mark.parametrize("setting", ["resources.workers=16", "resources.cpus_per_worker=49"])
def test_a_trial_larger_than_the_cluster_can_ever_be_is_refused(setting):
    with pytest.raises(InputError, match=r"a trial needs .* there are 98 CPU\(s\) and 8 GPU\(s\)"):
        fit(plan("gpu", setting), ASLEEP)


def test_no_more_trials_run_at_once_than_the_heads_memory_can_coordinate():
    many = plan("gpu", "resources.gpus_per_worker=0.3", "search.trials=100")
    assert fit(many, replace(ASLEEP, head_memory=15 * GIB)).concurrent == 10


def test_a_gpu_preset_never_falls_back_to_the_cpu():
    with pytest.raises(InputError, match="and a GPU, but there are 2 CPU"):
        fit(plan("gpu"), Capacity("here", (HEAD,)))


def test_a_resumed_sweep_keeps_the_workers_that_its_checkpoints_are_cut_for():
    assert fit(plan("llama2-7b"), ASLEEP, earlier_workers=8).plan.settings.resources.workers == 8


def test_a_model_that_cannot_fit_gets_a_warning_and_so_does_its_offloaded_part():
    (on_gpu,) = fit(plan("llama2-70b"), ASLEEP).warnings
    assert "cannot fit its 45 GiB of GPU memory" in on_gpu
    hopeless = [fit(plan("llama2-70b", *given), ASLEEP).hopeless for given in ([], ["resources.workers=8"])]
    assert hopeless == [True, False]
    (offloaded,) = fit(plan("llama2-70b", "training.offload=all"), ASLEEP).warnings
    assert "cannot fit a node's 384 GiB" in offloaded


@given(st.sampled_from(list(PRESET_MODELS.values())), st.sampled_from([1, 2, 8]), st.integers(1, 512), st.booleans())
def test_the_estimate_holds_the_models_state_and_sharding_never_raises_it(size, workers, tokens, checkpointing):
    common = {"precision": "bf16", "batch_size": 64, "micro_batch_size": 2, "activation_checkpointing": checkpointing}
    needs = [estimate_memory(size, Training(zero_stage=n, **common), workers, tokens, True).device for n in (1, 2, 3)]
    assert needs == sorted(needs, reverse=True)
    assert needs[-1] >= 16 * size.parameters / workers  # the bound of Rajbhandari et al. 2020


_SEVEN = {"hidden_size": 4096, "num_hidden_layers": 32, "num_attention_heads": 32, "vocab_size": 32_000}
_GROUPED = _SEVEN | {"intermediate_size": 14_336, "num_key_value_heads": 8}
PUBLISHED_SHAPES = {
    "llama2-7b": ("llama", _SEVEN | {"intermediate_size": 11_008}),
    "llama2-13b": (
        "llama",
        _SEVEN | {"hidden_size": 5120, "intermediate_size": 13_824, "num_hidden_layers": 40, "num_attention_heads": 40},
    ),
    "llama2-70b": (
        "llama",
        _GROUPED
        | {"hidden_size": 8192, "intermediate_size": 28_672, "num_hidden_layers": 80, "num_attention_heads": 64},
    ),
    "llama3.1-8b": ("llama", _GROUPED | {"vocab_size": 128_256}),
    "mistral-7b": ("mistral", _GROUPED | {"vocab_size": 32_768}),
    "zephyr-7b": ("mistral", _GROUPED),
}


@pytest.mark.parametrize("preset", PUBLISHED_SHAPES)
def test_a_presets_size_is_that_of_a_model_of_the_published_shape(preset, tmp_path):
    architecture, shape = PUBLISHED_SHAPES[preset]
    AutoConfig.for_model(architecture, **shape).save_pretrained(tmp_path)
    assert measure(ModelSource(str(tmp_path))) == PRESET_MODELS[load_settings(preset).model]


def test_the_laptop_presets_size_is_that_of_its_model():
    name = load_settings("laptop").model
    assert measure(find_model(name)) == PRESET_MODELS[name]
