"""Times a training step beside the padded design and, if it is installed, TRL. It runs on CUDA if there is one.

PYTHONPATH=. python benchmarks/step.py FILM_FOLDER [--fp32]        (needs only torch and transformers)
"""

import argparse
import json
import os
import pickle
import platform
import random
import re
import resource
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean

import arms
import numpy as np
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from raybias.hardware import cpu_linear
from raybias.hardware.allocator import KEEP_FREED_MEMORY
from raybias.modeling.packing import share
from raybias.modeling.piece import Piece
from raybias.modeling.prompts import Prompts

BATCH = 32
OURS, PADDED = "raybias, bare loop", "padded to 512"
_TRL_TRIES = {
    "cpu": [("sdpa", 4), ("eager", 4), ("eager", 8), ("eager", 16)],
    "cuda": [("sdpa", 8), ("sdpa", 32), *[("flash_attention_2", 32)] * bool(find_spec("flash_attn"))],
}
ARMS: dict[str, Callable[..., list[float]]] = {
    OURS: arms.ours,
    **{
        f"TRL, {attention}, micro-batches of {size}": partial(arms.trl, micro_batch=size, attention=attention)
        for attention, size in _TRL_TRIES[arms.DEVICE.type]
    },
    PADDED: arms.padded,
}


@dataclass(frozen=True)
class Cost:
    seconds: float  # of a step
    gib: float  # the process's peak, or on CUDA the device's


def arguments() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("film", type=Path, help="a folder with test.doc.jsonl and test.qa.jsonl")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--steps", type=int, default=3, help="to time, after two that warm up")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--fp32", action="store_true", help="for a CPU without bf16")
    parser.add_argument("--memory", type=float, metavar="GIB", help="that an arm may take; by default what is free")
    return parser


def film_steps(given: argparse.Namespace) -> arms.Steps:
    prompts, pieces = Prompts(AutoTokenizer.from_pretrained(given.model)), []
    for line in b"\n".join(
        (given.film / f"test.{kind}.jsonl").read_bytes().strip() for kind in ("doc", "qa")
    ).splitlines():
        row = json.loads(line)
        if "text" in row:
            lead, labels = prompts.title(row["title"]), [*prompts.sentence(row["text"]), prompts.document_end]
        else:
            lead, labels = prompts.question(row["question"]), prompts.answer(row["answer"])
        labels = labels[: 512 - len(lead)]
        pieces.append(Piece(np.array(lead + labels[:-1]), np.array(labels), 1 / len(labels)))
    draw = random.Random(0)
    return [draw.choices(pieces, k=BATCH) for _ in range(arms.WARM_UP + given.steps)]


def compare(given: argparse.Namespace, steps: arms.Steps, others: dict[str, Callable[[], Cost]]) -> None:
    """Every arm runs once, in a process of its own. Later rounds repeat ours and TRL's fastest."""
    runs: dict[str, Callable[[], Cost | None]] = others | {
        arm: partial(_in_new_process, given.memory or _free_gib(), arm, given.model, steps, not given.fp32)
        for arm in ARMS
        if not arm.startswith("TRL") or find_spec("trl")
    }
    costs, rates, fastest = defaultdict(list), [], None
    for number in range(given.rounds):
        for arm, run in runs.items():
            if number == 0 or arm in (*others, OURS, fastest):
                if cost := run():
                    costs[arm].append(cost)
                    print(f"round {number + 1}, {arm}: {cost}", file=sys.stderr, flush=True)
                else:
                    print(f"Skipped {arm}, in round {number + 1}: it does not fit in memory.", flush=True)
        rates.append(_product_rate(torch.float32 if given.fp32 else torch.bfloat16))
        fastest = min((arm for arm in costs if arm.startswith("TRL")), key=lambda a: costs[a][0].seconds, default=None)

    _show(given.model, steps, costs, max(rates))


def _show(model: str, steps: arms.Steps, costs: dict[str, list[Cost]], product: float) -> None:
    seconds = {arm: fmean(cost.seconds for cost in found) for arm, found in costs.items()}
    fastest = min((arm for arm in costs if arm.startswith("TRL")), key=seconds.__getitem__, default=None)
    with torch.device("meta"):
        lm = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(model))
    sizes = [(batch.tokens, batch.input_ids.numel(), len(batch.labels)) for batch in map(share, steps[arms.WARM_UP :])]
    (tokens, nodes, labels), limit = np.mean(sizes, axis=0), product / (6 * lm.num_parameters())
    done = 6 * (nodes * lm.num_parameters(exclude_embeddings=True) + labels * lm.get_output_embeddings().weight.numel())
    print(f"{_processor()}, {torch.get_num_threads()} threads. A step has {tokens:.0f} tokens,", end=" ")
    print(f"{nodes:.0f} with shared prefixes counted once, and {labels:.0f} labels.")
    print(f"A matrix product runs at {product / 1e9:.0f} GFLOP/s, which allows {limit:.0f} tokens a second.", end=" ")
    print(f"At that rate, the products that raybias does not skip take {done / product:.3g} s a step.")
    print("\n| | tokens/s | by round | times TRL's fastest | times padded | share of the limit | peak GiB |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for arm, found in costs.items():
        rounds = ", ".join(f"{tokens / cost.seconds:.0f}" for cost in found)
        ratios = [f"{seconds[peer] / seconds[arm]:.2f}" if peer in seconds else "" for peer in (fastest, PADDED)]
        rate, gib = tokens / seconds[arm], max(cost.gib for cost in found)
        print(f"| {arm} | {rate:.0f} | {rounds} | {' | '.join(ratios)} | {rate / limit:.0%} | {gib:.1f} |", flush=True)


def _processor() -> str:
    if arms.DEVICE.type == "cuda":
        return torch.cuda.get_device_name()
    listed = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", listed)
    helping = [flag for flag in ("avx2", "avx512f", "avx512_bf16", "amx_bf16") if flag in listed.split()]
    return f"{name[1] if name else platform.machine()} ({', '.join(helping) or 'no AVX2'})"


def _free_gib() -> float:
    return int(Path("/proc/meminfo").read_text().split("MemAvailable:")[1].split()[0]) / 2**20


def _in_new_process(*job: object) -> Cost | None:
    """None if it needs more memory than it may take."""
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(pickle.dumps(job))
        command = [sys.executable, __file__, "--arm", file.name]
        printed = subprocess.check_output(command, env=os.environ | KEEP_FREED_MEMORY, text=True)  # as our workers
    found = json.loads(printed.splitlines()[-1])
    return found and Cost(*found)


def _measure(gib: float, arm: str, *job: object) -> None:
    torch.set_flush_denormal(True)
    on_cuda = arms.DEVICE.type == "cuda"
    if not on_cuda:  # an allocation then fails, where the kernel would end some process or other
        resource.setrlimit(resource.RLIMIT_DATA, (int(gib * 2**30), resource.getrlimit(resource.RLIMIT_DATA)[1]))
    try:
        clock = ARMS[arm](*job)
    except (MemoryError, RuntimeError) as error:
        if not (isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate memory" in str(error)):
            raise
        print("null")
        return
    peak = torch.cuda.max_memory_allocated() if on_cuda else 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(json.dumps([np.diff(clock).mean(), peak / 2**30]))


def _product_rate(dtype: torch.dtype) -> float:
    size = 8192 if arms.DEVICE.type == "cuda" else 2048
    layer = torch.nn.Linear(size, size, bias=False, dtype=dtype, device=arms.DEVICE).requires_grad_(False)
    cpu_linear.speed_up(layer)
    clock = [arms.now()]
    for _ in range(20):
        layer(layer.weight)
        clock.append(arms.now())
    return float(2 * size**3 / np.diff(clock).min())


if __name__ == "__main__":
    if sys.argv[1:2] == ["--arm"]:
        _measure(*pickle.loads(Path(sys.argv[2]).read_bytes()))
    else:
        compare(given := arguments().parse_args(), film_steps(given), {})
