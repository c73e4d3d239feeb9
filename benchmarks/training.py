"""Times `raybias train`, through Ray Train and DeepSpeed, beside the arms of `step.py` and on the same samples.

Then the recipes' share of a step, evaluation beside `generate`, and ten times the corpus.

python benchmarks/training.py FILM_FOLDER [--fp32] [--only training|evaluation|scaling]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean

import psutil
import torch
from arms import DEVICE, WARM_UP, now
from step import BATCH, Cost, arguments, compare

from raybias.corpus.store import load_corpus
from raybias.hardware.capacity import memory_here
from raybias.io.hub import find_model
from raybias.modeling.generation.batches import generate
from raybias.modeling.generation.settings import Evaluation
from raybias.modeling.loading import load_model
from raybias.modeling.packing import share
from raybias.modeling.probes import share_prefixes_if_exact
from raybias.recipes.settings import Recipe
from raybias.results.trials import TrialFolder, load_trials
from raybias.tasks.recall.data.samples import Samples
from raybias.tasks.recall.data.tokenization import encode
from raybias.tasks.recall.data.tokens import Tokens
from raybias.tasks.settings import Encoding
from raybias.training.settings import Training

RAYBIAS = [sys.executable, "-c", "from raybias.cli import main; main()"]
QUESTIONS, SHORT = 64, 8
PARTS = ("training", "evaluation", "scaling")


def film_corpus(film: Path, folder: Path) -> Path:
    files = ["--docs", f"{film}/test.doc.jsonl", "--questions", f"{film}/test.qa.jsonl", "--encoder", "none"]
    subprocess.run([*RAYBIAS, "corpus", "import", *files, "--out", str(folder)], check=True, capture_output=True)
    return folder


def through_ray(settings: Sequence[str], checkout: Path = Path(__file__).parent.parent) -> Cost:
    """By the clock between reports, so that reporting counts. The memory is the worker's."""
    fixed = ["training.checkpoint_every=1000000", "export=false", "evaluation.every=0", "evaluation.max_new_tokens=1"]
    with tempfile.TemporaryDirectory() as scratch:
        out, peak = Path(scratch) / "run", 0
        command = [*RAYBIAS, "train", "--out", str(out), *fixed, *settings]
        environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}
        with subprocess.Popen(command, cwd=scratch, env=environment, stdout=subprocess.DEVNULL) as driver:
            while driver.poll() is None:
                time.sleep(0.5)
                if not any(out.glob("trials/*/history.json")):  # which is written when training ends
                    peak = max(peak, _largest_peak(driver.pid))
        if driver.returncode:
            raise SystemExit(f"failed: {' '.join(command)}")
        first, *_, last = TrialFolder.of(out, load_trials(out)[0].name).read_history()[WARM_UP - 1 :]
    return Cost((last.time - first.time) / (last.step - first.step), peak / 2**20)


def _largest_peak(driver: int) -> int:
    peaks = [0]
    with suppress(psutil.NoSuchProcess):
        for process in psutil.Process(driver).children(recursive=True):
            with suppress(OSError, IndexError):
                peaks.append(int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]))
    return max(peaks)


def training(given: argparse.Namespace, corpus: Path, tokens: Tokens) -> None:
    settings = [f"model={given.model}", f"corpus={corpus}", "encoding.cut_vocabulary=false"]
    settings += [f"training.steps={WARM_UP + given.steps}", f"training.batch_size={BATCH}", "training.log_every=1"]
    settings += ["recipe.question_share=null", "training.learning_rate=1e-5", "training.warmup_steps=0"]
    settings += [f"training.precision={'fp32' if given.fp32 else 'bf16'}"]
    costs = []

    def run() -> Cost:
        costs.append(through_ray([*settings, f"resources.cpus_per_worker={torch.get_num_threads()}"]))
        return costs[-1]

    def step(samples: Samples, number: int) -> list:
        return [piece for slot in range(BATCH) for piece in samples.at(number, slot)]

    plain = Samples(tokens, tokens.for_recipes(), [], None, Training(batch_size=BATCH), 0)
    compare(given, [step(plain, number) for number in range(WARM_UP + given.steps)], {"raybias train": run})
    for recipe in (Recipe(dar=True, shuffle=True), Recipe(dar=True, standalone=True)):
        samples, started = (
            Samples(tokens, tokens.for_recipes(), recipe.parts(), recipe.question_share, Training(batch_size=BATCH), 0),
            time.perf_counter(),
        )
        for number in range(100):
            share(step(samples, number))
        seconds = (time.perf_counter() - started) / 100
        part = seconds / fmean(cost.seconds for cost in costs)
        print(f"\nMaking a batch under {recipe.name} takes {1000 * seconds:.1f} ms, {part:.2%} of a step.")


def evaluation(model: str, corpus: Path) -> None:
    """The model is untrained and talks on. A trained one stops after about `SHORT` tokens, so both are timed."""
    source = find_model(model)
    lm, tokens = load_model(source).lm.eval().to(DEVICE), _encoded(corpus, model)
    prompts, ends = [tokens.test_prompts[n] for n in range(QUESTIONS)], [tokens.answer_end, tokens.document_end]
    for limit in (SHORT, tokens.longest_answer):
        share_prefixes_if_exact(lm, DEVICE)
        started = now()
        ours = generate(lm, prompts, ends, limit, Evaluation(), 0)  # which also sets the model's generation config
        between = now()
        lm.set_attn_implementation("sdpa")
        rows = (torch.tensor(prompt, dtype=torch.long, device=DEVICE)[None] for prompt in prompts)
        alone = [lm.generate(ids, attention_mask=torch.ones_like(ids))[0, ids.shape[1] :].tolist() for ids in rows]
        fast, slow = between - started, now() - between
        same = sum(answer == [t for t in ids if t not in ends] for answer, ids in zip(ours, alone, strict=True))
        print(f"- {model}: {QUESTIONS} answers of {fmean(map(len, alone)):.0f} tokens take {fast:.2f} s,", end=" ")
        print(f"and one at a time {slow:.1f} s, {slow / fast:.1f} times as long. {same} are the same.", flush=True)


def _encoded(corpus: Path, model: str) -> Tokens:
    return encode(load_corpus(corpus), find_model(model).tokenizer(), Encoding())[0]


def scaling() -> None:
    """On the default preset, whose small model would hide least of a larger corpus's cost."""
    fixed = ["training.steps=150", "training.log_every=25", "synthlang.val_people=20", "synthlang.test_people=20"]
    fixed += ["encoding.cut_vocabulary=true", f"training.batch_size={BATCH}"]
    small, large = (through_ray([*fixed, f"synthlang.people={people}"]) for people in (2_000, 20_000))
    print(f"From 2,000 people to 20,000, a step goes from {1000 * small.seconds:.0f} to {1000 * large.seconds:.0f} ms,")
    print(f"and the worker from {small.gib:.2f} to {large.gib:.2f} GiB.")


if __name__ == "__main__":
    parser = arguments()
    parser.add_argument("--only", action="append", choices=PARTS)
    given = parser.parse_args()
    given.memory = given.memory or memory_here()[1] / 2**30  # which knows a container's limit
    parts = given.only or PARTS
    with tempfile.TemporaryDirectory() as scratch:
        corpus = film_corpus(given.film, Path(scratch) / "film")
        if "training" in parts:
            training(given, corpus, _encoded(corpus, given.model))
        for model in (given.model, "EleutherAI/pythia-14m") if "evaluation" in parts else ():
            evaluation(model, corpus)
    if "scaling" in parts:
        scaling()
