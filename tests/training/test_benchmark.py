import json
import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

from tests import tiny

ROOT = Path(__file__).parents[2]
ABSENT = ["ray", "deepspeed", "pydantic", "pyarrow", "mlflow", "optuna", "peft", "trl", "spacy", "datasets", "sklearn"]


@pytest.mark.slow
def test_the_step_benchmark_needs_only_torch_and_transformers_and_skips_an_arm_that_does_not_fit(tmp_path):
    # Its logits for four padded samples take 2 GB, and those of the labels alone far less.
    model = tiny.model("llama", tmp_path / "model", vocab_size=250_000)
    (tmp_path / "sitecustomize.py").write_text(f"import sys\nsys.modules.update(dict.fromkeys({ABSENT}))\n")
    (tmp_path / "test.doc.jsonl").write_text(json.dumps({"title": "Oslo", "text": "It."}))
    (tmp_path / "test.qa.jsonl").write_text(json.dumps({"question": "Where?", "answer": "a"}))
    options = ["--model", model.name, "--rounds", "1", "--fp32", "--memory", "3"]
    skipped, machine, *_, row = subprocess.check_output(
        [sys.executable, ROOT / "benchmarks/step.py", tmp_path, *options],
        env=os.environ | {"PYTHONPATH": f"{tmp_path}:{ROOT}", "CUDA_VISIBLE_DEVICES": ""},
        text=True,
    ).splitlines()
    assert skipped == "Skipped padded to 512, in round 1: it does not fit in memory."
    assert machine.partition(" (")[0] in Path("/proc/cpuinfo").read_text() + platform.machine()
    assert row.startswith("| raybias, bare loop | ")
    assert float(row.split("|")[2]) > 0


@pytest.mark.slow
@pytest.mark.extra
def test_a_packed_trial_of_the_default_sweep_is_small_and_runs_with_no_ray_and_no_model_cache(tmp_path):
    script, environment = [sys.executable, ROOT / "benchmarks/gpu.py"], os.environ | {"PYTHONPATH": str(ROOT)}
    subprocess.run([*script, "--pack", tmp_path / "trial", "training.steps=40"], env=environment, check=True)
    carried = [*(tmp_path / "trial").rglob("*"), *ROOT.glob("raybias/**/*.py"), *ROOT.glob("benchmarks/*.py")]
    assert sum(path.stat().st_size for path in carried) < 35e6  # which leaves 5 MB for the wheels

    absent = [*set(ABSENT) - {"pydantic", "pyarrow", "peft"}, "faker", "pycountry", "sentencex", "typer", "tenacity"]
    (tmp_path / "sitecustomize.py").write_text(f"import sys\nsys.modules.update(dict.fromkeys({absent}))\n")
    environment |= {"PYTHONPATH": f"{tmp_path}:{ROOT}", "HF_HOME": str(tmp_path / "empty")}
    printed = subprocess.check_output([*script, "--trial", tmp_path / "trial"], env=environment, text=True)
    assert ("ok      trial: loss " in printed, "skipped memory, trial" in printed) == (True, True)


@pytest.mark.slow
def test_the_script_for_a_bare_gpu_machine_needs_only_peft_besides_and_calls_nothing_unchecked_ok(tmp_path):
    absent = [name for name in ABSENT if name != "peft"]
    (tmp_path / "sitecustomize.py").write_text(f"import sys\nsys.modules.update(dict.fromkeys({absent}))\n")
    environment = os.environ | {"PYTHONPATH": f"{tmp_path}:{ROOT}", "CUDA_VISIBLE_DEVICES": ""}
    lines = subprocess.check_output([sys.executable, ROOT / "benchmarks/gpu.py"], env=environment, text=True).split(
        "\n"
    )
    checked = {
        status: {line[8:].split(",")[0].split(":")[0] for line in lines if line.startswith(status)}
        for status in ("ok", "skipped")
    }
    assert checked["ok"] == {"shared prefixes", "packed rows", "same loss"}
    assert checked["skipped"] == {"flash_attn", "liger_kernel", "memory"}
    rows = [line.split(" | ") for line in lines if line.startswith("| tiny")]
    assert [row[1] for row in rows if float(row[2]) > 0] == ["raybias", "padded", "padding-free"] * 2
