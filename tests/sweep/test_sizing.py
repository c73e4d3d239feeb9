from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoConfig

from raybias.config.presets import load_settings
from raybias.errors import InputError
from raybias.hardware.capacity import Capacity, Node
from raybias.io.hub import ModelSource, find_model
from raybias.modeling.memory import GIB, estimate_memory
from raybias.modeling.model_sizes import PRESET_MODELS, measure
from raybias.sweep.planning.plan import make_plan
from raybias.sweep.planning.sizing import fit
from raybias.training.settings import Training
from tests.full_size import FULL_SIZE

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


@pytest.mark.parametrize(
    ("nodes", "overrides", "cpus", "concurrent"),
    [
        ([Node(8)], ["search.trials=1"], 8, 1),
        ([Node(8)], ["search.trials=1", "resources.workers=2"], 4, 1),
        ([Node(8)], ["search.trials=8"], 2, 4),
        ([Node(2)], ["search.trials=8"], 1, 2),
        ([Node(0), Node(64)], ["search.trials=1"], 16, 1),
        ([FOUR_L40S], ["search.trials=1"], 1, 1),
    ],
)
def test_cpus_that_no_trial_needs_go_to_the_workers(nodes, overrides, cpus, concurrent):
    sizing = fit(plan("laptop", "resources.cpus_per_worker=null", *overrides), Capacity("here", tuple(nodes)))
    assert (sizing.plan.settings.resources.cpus_per_worker, sizing.concurrent) == (cpus, concurrent)


@pytest.mark.parametrize("setting", ["resources.workers=16", "resources.cpus_per_worker=49"])
def test_a_trial_larger_than_the_cluster_can_ever_be_is_refused(setting):
    with pytest.raises(InputError, match=r"a trial needs .* there are 98 CPU\(s\) and 8 GPU\(s\)"):
        fit(plan("gpu", setting), ASLEEP)


def test_no_more_trials_run_at_once_than_the_heads_memory_can_coordinate():
    many = plan("gpu", "resources.gpus_per_worker=0.3", "search.trials=100")
    assert fit(many, replace(ASLEEP, head_memory=15 * GIB)).concurrent == 10


@pytest.mark.parametrize(
    ("node", "overrides", "concurrent", "share"),
    [
        (Node(16, 1, 128 * GIB, 80 * GIB), [], 6, 0.16),
        (Node(16, 2, 128 * GIB, 80 * GIB), [], 6, 0.33),
        (Node(16, 8, 128 * GIB, 80 * GIB), [], 6, None),
        (Node(2, 1, 128 * GIB, 80 * GIB), [], 2, 0.5),
        (Node(16, 1, 5 * GIB, 80 * GIB), [], 2, 0.5),
        (Node(16, 1, 128 * GIB, 4 * GIB), [], 1, None),
        (Node(16, 1), [], 1, None),
        (Node(16, 1, 128 * GIB, 80 * GIB), ["resources.gpus_per_worker=1"], 1, 1),
        (Node(16, 1, 128 * GIB, 80 * GIB), ["resources.concurrent_trials=1"], 1, None),
    ],
)
def test_small_trials_that_would_wait_share_a_gpu_as_far_as_its_node_allows(node, overrides, concurrent, share):
    sizing = fit(plan("laptop", *overrides), Capacity("here", (node,)))
    assert (sizing.concurrent, sizing.plan.settings.resources.gpus_per_worker) == (concurrent, share)
    assert sizing.fits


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


def test_on_gpus_a_micro_batch_is_as_large_as_fits_and_on_a_cpu_or_when_set_it_stays():
    def at_once(preset, *overrides, capacity=ASLEEP):
        sizing = fit(plan(preset, *overrides), capacity)
        settings = sizing.plan.settings
        return sizing.room.training_of(settings, settings.resources.workers).micro_batch_size

    assert at_once("llama2-7b") == 256 // 4
    fitted, wiki = at_once("wiki2023"), load_settings("wiki2023")  # whose samples, with no corpus, count as 512 tokens
    cuts = (wiki.training.with_micro_batches(size) for size in (fitted, 2 * fitted))
    chosen, doubled = (estimate_memory(PRESET_MODELS[wiki.model], cut, 4, 512, True).device for cut in cuts)
    assert chosen <= 0.9 * 45 * GIB < doubled
    assert at_once("llama2-7b", "training.micro_batch_size=2") == 2
    on_a_cpu = [at_once(name, capacity=Capacity("here", (HEAD,))) for name in ("llama2-7b", "llama2-70b", "wiki2023")]
    assert on_a_cpu == [8, 4, 4]


def test_a_trial_stays_on_one_node_if_it_fits_there():
    three, eight = (fit(plan("gpu", f"resources.workers={n}", "training.batch_size=96"), ASLEEP) for n in (3, 8))
    assert (three.one_node, eight.one_node) == (True, False)
    four_nodes = replace(ASLEEP, addable=(FOUR_L40S,) * 4)
    assert fit(three.plan, four_nodes).concurrent == 4  # and not 16 // 3


def test_a_gpu_without_bf16_is_sized_for_fp32_and_a_node_for_the_models_that_it_loads():
    def needs(bf16, *overrides):
        sizing = fit(plan("one-gpu", *overrides), Capacity("here", (Node(4, 1, 6 * GIB, 15 * GIB, bf16),)))
        return sizing.room.memory(1), sizing.warnings

    assert needs(False)[0] == needs(True, "training.precision=fp32")[0] != needs(True)[0]
    memory, warnings = needs(True)
    assert (memory.host, "cannot fit a node's 6 GiB" in warnings[-1]) == (4 * 1_711_376_384, True)
    assert "can only imitate bf16" in needs(False, "training.precision=bf16")[1][-1]


def test_gpus_that_pytorch_cannot_use_are_refused_or_left_with_the_cause():
    broken = Capacity("here", (FOUR_L40S,), is_cluster=True, gpu_fault="the driver is too old")
    with pytest.raises(InputError, match="the GPUs cannot be used: the driver is too old"):
        fit(plan("gpu"), broken)
    sizing = fit(plan("laptop", "resources.device=auto"), broken)
    assert (sizing.plan.settings.resources.device, broken.is_gpu_cluster) == ("cpu", False)
    assert sizing.warnings == ["training on the CPU, because the GPUs cannot be used: the driver is too old"]


def one_card(gib):
    return Capacity("here", (Node(8, 1, 64 * GIB, gib * GIB),))


def test_frozen_layers_need_no_optimizer_state():
    settings = load_settings("teach-gpu")
    layer = 4 * 2048 * 2048 + 3 * 2048 * 8192 + 2 * 2048  # ten of the 24 are trained, at 18 bytes a weight
    state = estimate_memory(PRESET_MODELS[settings.model], settings.training, 1, 0, cuda=True).device
    assert state == pytest.approx(GIB + 2 * 1_711_376_384 + 18 * 10 * layer, rel=0.02)


def test_the_advice_for_a_trial_that_does_not_fit_makes_it_fit():
    advice = fit(plan("teach-gpu"), one_card(8)).warnings[0].partition("; ")[2]
    assert advice.startswith("set ")
    assert fit(plan("teach-gpu", *advice.split()[1:]), one_card(8)).warnings == []


def test_fewer_questions_are_answered_at_once_where_their_cache_would_not_fit():
    small, large = (fit(plan("teach-gpu"), one_card(gib)) for gib in (22, 80))
    assert (small.plan.settings.evaluation.batch_size, small.fits) == (32, True)
    assert large.plan.settings.evaluation.batch_size == 128


def test_a_gpu_of_unknown_memory_gets_one_worker_and_a_warning():
    (warning,) = fit(plan("llama2-7b"), Capacity("aws", (HEAD,), (Node(48, 4),))).warnings
    assert "set resources.workers" in warning


@given(st.sampled_from(list(PRESET_MODELS.values())), st.sampled_from([1, 2, 8]), st.integers(1, 512), st.booleans())
def test_the_estimate_holds_the_models_state_and_more_workers_lower_it(size, workers, tokens, checkpointing):
    common = {"precision": "bf16", "batch_size": 64, "micro_batch_size": 2, "activation_checkpointing": checkpointing}
    for training in (Training(zero_stage=stage, **common) for stage in (1, 2, 3)):
        needs, with_more = (estimate_memory(size, training, n, tokens, True).device for n in (workers, 2 * workers))
        assert with_more < needs >= 16 * size.parameters / workers  # the bound of Rajbhandari et al. 2020


@pytest.mark.parametrize("preset", FULL_SIZE)
def test_a_presets_size_is_that_of_a_model_of_the_published_shape(preset, tmp_path):
    architecture, shape = FULL_SIZE[preset]
    AutoConfig.for_model(architecture, **shape).save_pretrained(tmp_path)
    assert measure(ModelSource(str(tmp_path))) == PRESET_MODELS[load_settings(preset).model]


def test_the_laptop_presets_size_is_that_of_its_model():
    name = load_settings("laptop").model
    assert measure(find_model(name)) == PRESET_MODELS[name]


@pytest.mark.parametrize(("architecture", "frozen"), [("granitemoe", True), ("mixtral", False)])
def test_experts_that_lora_cannot_reach_are_named(architecture, frozen, tmp_path):
    shape = {"hidden_size": 16, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    AutoConfig.for_model(architecture, vocab_size=8, num_key_value_heads=2, **shape).save_pretrained(tmp_path)
    notes = plan("one-gpu", f"model={tmp_path}", "search.start_with=[]", "search.space={}").notes
    # Eight experts of three matrices, beside attention, the router, the norms and two embeddings.
    share = 8 * 3 * 16 * 64 / (8 * 3 * 16 * 64 + 4 * 16 * 16 + 8 * 16 + 3 * 16 + 2 * 8 * 16)
    assert any(f"so {share:.0%} of its weights get no adapter" in note for note in notes) == frozen
