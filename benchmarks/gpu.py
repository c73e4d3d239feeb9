"""Checks and times raybias's training step on a bare GPU machine, with models built from configs.

PYTHONPATH=. python benchmarks/gpu.py        (needs only torch 2.11, transformers 5.17 and peft, and no network)

To run a real trial of the default sweep there instead, pack it where raybias is installed, and copy the folder:

python benchmarks/gpu.py --pack DIR [key=value ...]
PYTHONPATH=. python benchmarks/gpu.py --trial DIR        (also needs pydantic, text2num, pyarrow and rich)

Without a GPU it runs the same code on tiny models. It exits with status 1 if a check fails.
"""

import argparse
import gc
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import arms
import numpy as np
import torch
import transformers
from arms import DEVICE

from raybias.doctor import self_test
from raybias.errors import RunError, one_line
from raybias.hardware.devices import use_gpu
from raybias.modeling.causal import CausalModel, summed_loss
from raybias.modeling.frozen_weights import with_adapters
from raybias.modeling.memory import GIB, step_memory
from raybias.modeling.model_sizes import size_of
from raybias.modeling.ops import kernels
from raybias.modeling.piece import Piece

CUDA = DEVICE.type == "cuda"
BF16 = CUDA and torch.cuda.is_bf16_supported(including_emulation=False)
DTYPE = torch.bfloat16 if BF16 else torch.float32
SAMPLES, LONGEST = (32, 256) if CUDA else (4, 48)
_TIMED_STEPS, _SECONDS_AN_ARM = 5, 30

Loss = Callable[[Sequence[Piece]], torch.Tensor]


@dataclass(frozen=True)
class Shape:
    hidden: int
    layers: int
    vocabulary: int
    inner: int
    heads: int
    key_heads: int
    tied: bool = True
    lora_rank: int | None = None  # which also recomputes activations

    def build(self, device: torch.device) -> Any:
        heads = {"num_attention_heads": self.heads, "num_key_value_heads": self.key_heads}
        rest: dict[str, Any] = {"intermediate_size": self.inner, "tie_word_embeddings": self.tied, "dtype": DTYPE}
        return self_test.llama(self.hidden, self.layers, self.vocabulary, device, **heads, **rest)


# SmolLM2's two, and Llama-2's.
SHAPES = {
    "135M": Shape(576, 30, 49_152, 1536, 9, 3),
    "1.7B": Shape(2048, 24, 49_152, 8192, 32, 32),
    "7B with LoRA": Shape(4096, 32, 32_000, 11_008, 32, 32, tied=False, lora_rank=16),
}
TINY = {"tiny": Shape(128, 2, 256, 256, 2, 1), "tiny with LoRA": Shape(128, 2, 256, 256, 2, 1, False, 4)}


def ours(lm: Any) -> Loss:
    model = CausalModel(lm)
    model.probe(DEVICE)

    def loss(pieces: Sequence[Piece]) -> torch.Tensor:
        batch = model.lay_out(pieces)
        return summed_loss(model(batch, DEVICE), batch) / len(pieces)

    return loss


def padded(lm: Any) -> Loss:
    """To the batch's longest sample."""

    def loss(pieces: Sequence[Piece]) -> torch.Tensor:
        return lm(**arms.padded_inputs(pieces, max(len(p.inputs) for p in pieces) + 1), use_cache=False).loss

    return loss


def padding_free(lm: Any) -> Loss:
    """transformers' own, with FlashAttention if ours may use it too."""
    flash = BF16 and bool(find_spec("flash_attn")) and "flash_attn" not in kernels.REJECTED
    lm.set_attn_implementation("flash_attention_2" if flash else "sdpa")
    collate = transformers.DataCollatorWithFlattening(return_flash_attn_kwargs=flash)

    def loss(pieces: Sequence[Piece]) -> torch.Tensor:
        batch = collate([arms.row_of(piece) for piece in pieces])
        inputs = {name: value.to(DEVICE) if torch.is_tensor(value) else value for name, value in batch.items()}
        return lm(**inputs, use_cache=False).loss

    return loss


ARMS = {"raybias": ours, "padded": padded, "padding-free": padding_free}


@dataclass(frozen=True)
class Timing:
    tokens_a_second: float
    first_loss: float
    peak: float | None  # bytes, and so the next. Only a GPU counts them
    passing: float | None  # what one forward and backward pass adds to the weights, gradients and optimizer


def timed(shape: Shape, arm: Callable[[Any], Loss], steps: arms.Steps) -> Timing:
    """Every arm has the same weights, samples, precision and optimizer. Adapters are in that precision too."""
    lm = shape.build(DEVICE)
    if shape.lora_rank:
        # The second name is that of transformers 5.17.
        enable = getattr(lm, "activation_checkpointing_enable", None) or lm.gradient_checkpointing_enable
        enable({"use_reentrant": False})
        with_adapters(lm, shape.lora_rank, shape.lora_rank)
    trained = [weight for weight in lm.parameters() if weight.requires_grad]
    for weight in trained:
        weight.data = weight.data.to(DTYPE)
    loss_of, optimizer = arm(lm), torch.optim.AdamW(trained, arms.RATE, fused=True)
    clock: list[float] = []
    losses, held, deadline = [], 0, time.monotonic() + _SECONDS_AN_ARM
    for pieces in steps:
        if CUDA and len(clock) == arms.WARM_UP:
            torch.cuda.reset_peak_memory_stats()
            held = torch.cuda.memory_allocated()
        losses.append(loss := loss_of(pieces))
        loss.backward()
        optimizer.step()
        optimizer.zero_grad(set_to_none=False)
        clock.append(arms.now())
        if len(clock) > arms.WARM_UP and time.monotonic() > deadline:
            break
    tokens = sum(len(piece.inputs) for pieces in steps[arms.WARM_UP : len(clock)] for piece in pieces)
    rate, first = tokens / (clock[-1] - clock[arms.WARM_UP - 1]), float(losses[0].detach())
    peak = torch.cuda.max_memory_allocated() if CUDA else None
    return Timing(rate, first, peak, peak and peak - held)


def check_paths() -> Iterator[tuple[str, str, str]]:
    """Our loss and gradient against those of transformers in fp32, one sample at a time."""
    hidden, layers, vocabulary = (1024, 4, 32_000) if CUDA else (128, 2, 256)
    pieces = self_test.random_pieces(8, LONGEST, vocabulary)
    for dtype in dict.fromkeys([torch.float32, DTYPE]):
        for name, share in (("shared prefixes", True), ("packed rows", False)):
            try:
                lm = self_test.llama(hidden, layers, vocabulary, DEVICE)
                status, detail = "ok", f"within {self_test.fast_path_error(lm, pieces, dtype, share):.1g} of the plain"
            except (RunError, RuntimeError) as error:
                status, detail = "failed", one_line(error)
            yield status, f"{name}, {dtype}", detail
    for module, served in (("flash_attn", BF16), ("liger_kernel", CUDA)):
        if not (served and find_spec(module)):
            yield "skipped", module, "not installed, or not for this device"
        else:
            cause = kernels.REJECTED.get(module)
            yield "failed" if cause else "ok", module, cause or "its kernel matches PyTorch's"


def check_model(name: str, shape: Shape, rows: list[str]) -> Iterator[tuple[str, str, str]]:
    """Also adds each arm's timing to `rows`."""
    count = arms.WARM_UP + _TIMED_STEPS
    steps = [self_test.random_pieces(SAMPLES, LONGEST, shape.vocabulary, seed) for seed in range(count)]
    found: dict[str, Timing] = {}
    for label, arm in ARMS.items():
        try:
            found[label] = timing = timed(shape, arm, steps)
        except torch.OutOfMemoryError:
            rows.append(f"| {name} | {label} | out of memory | | |")
        else:
            ratio = f"{found['raybias'].tokens_a_second / timing.tokens_a_second:.2f}" if "raybias" in found else ""
            peak = f"{timing.peak / GIB:.1f}" if timing.peak else ""
            rows.append(f"| {name} | {label} | {timing.tokens_a_second:.0f} | {ratio} | {peak} |")
        gc.collect()
        torch.cuda.empty_cache()

    # Ours weighs samples alike and the others tokens, which at random weights differ by little.
    losses = [timing.first_loss for timing in found.values()]
    if len(losses) > 1:
        status = "ok" if np.ptp(losses) < 0.01 * losses[0] else "failed"
        yield status, f"same loss, {name}", ", ".join(f"{loss:.3f}" for loss in losses)
    tokens = max(sum(len(piece.inputs) for piece in pieces) for pieces in steps)
    estimate = step_memory(size_of(shape.build(torch.device("meta"))), tokens, DTYPE.itemsize, bool(shape.lora_rank))
    if not (passing := "raybias" in found and found["raybias"].passing):
        yield "skipped", f"memory, {name}", "the model does not fit" if CUDA else "only a GPU counts its memory"
        return
    said = f"a pass took {passing / GIB:.2f} GiB, and the estimate is {estimate / GIB:.2f}"
    yield "ok" if passing <= estimate else "failed", f"memory, {name}", said


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--pack", type=Path, metavar="DIR")
    either.add_argument("--trial", type=Path, metavar="DIR")
    parser.add_argument("settings", nargs="*", metavar="KEY=VALUE", help="for --pack")
    given = parser.parse_args()
    if given.settings and not given.pack:
        parser.error("settings are for --pack")
    if given.pack or given.trial:
        import one_trial
    if given.pack:
        one_trial.pack(given.pack, given.settings)
        return
    if CUDA:
        use_gpu(torch.device("cuda", 0))
    place = torch.cuda.get_device_name() if CUDA else "CPU"
    print(f"{place}, {DTYPE}, torch {torch.__version__}, transformers {transformers.__version__}")
    rows, statuses = ["| model | step | tokens/s | raybias is times as fast | peak GiB |", "|---|---|--:|--:|--:|"], []
    steps = (check_paths(), *(check_model(*model, rows) for model in (SHAPES if CUDA else TINY).items()))
    for checks in [one_trial.check_trial(given.trial.resolve())] if given.trial else steps:
        for status, name, detail in checks:
            statuses.append(status)
            print(f"{status:8}{name}: {detail}", flush=True)
    if not given.trial:
        print(f"\nSteps of {SAMPLES} samples, of {LONGEST // 4} to {LONGEST} tokens:", *rows, sep="\n")
    sys.exit(int("failed" in statuses))


if __name__ == "__main__":
    main()
