import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
ABSENT = ["ray", "deepspeed", "pydantic", "pyarrow", "mlflow", "optuna", "peft", "trl", "spacy", "datasets", "sklearn"]


@pytest.mark.slow
def test_the_step_benchmark_needs_only_torch_and_transformers(llama, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(f"import sys\nsys.modules.update(dict.fromkeys({ABSENT}))\n")
    (tmp_path / "test.doc.jsonl").write_text(json.dumps({"title": "Oslo", "text": "It lies north."}))
    (tmp_path / "test.qa.jsonl").write_text(json.dumps({"question": "Where?", "answer": "north"}))
    printed = subprocess.check_output(
        [sys.executable, ROOT / "benchmarks/step.py", tmp_path, "--model", llama.name, "--rounds", "1", "--fp32"],
        env=os.environ | {"PYTHONPATH": f"{tmp_path}:{ROOT}"},
        text=True,
    )
    rates = {row[1].strip(): float(row[2]) for row in (line.split("|") for line in printed.splitlines()[3:])}
    assert list(rates) == ["raybias, bare loop", "padded to 512"]
    assert min(rates.values()) > 0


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
