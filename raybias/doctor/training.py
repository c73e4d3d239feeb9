"""The checks that `raybias doctor` runs on a group of workers. Every worker makes each, and all get the same result."""

import copy
import socket
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Literal

import torch

from raybias.doctor import self_test
from raybias.doctor.node import Check
from raybias.errors import RunError
from raybias.hardware.devices import fast_bf16
from raybias.modeling.causal import CausalModel, summed_loss
from raybias.modeling.memory import GIB, PROCESS, estimate_memory
from raybias.modeling.model_sizes import size_of
from raybias.modeling.ops import kernels
from raybias.modeling.packing import Packed
from raybias.modeling.piece import Piece
from raybias.training import ranks
from raybias.training.checkpoint_files import Progress
from raybias.training.engines import build_engine
from raybias.training.loop import train
from raybias.training.settings import Training

# The model's hidden size, layers and vocabulary, and the longest sample.
_SHAPES = {"cpu": (128, 2, 256, 64), "cuda": (1024, 8, 32_000, 512)}
_NUMBERS_EXCHANGED = {"cpu": 2**20, "cuda": 2**25}
_SAMPLES = 8  # for each worker


def training_checks(device: torch.device) -> Iterator[Check]:
    bf16 = device.type == "cuda" and fast_bf16("cuda")
    dtype = torch.bfloat16 if bf16 else torch.float32
    yield _gravest(_collective(device))
    yield _gravest(_fast_path(device, dtype))
    yield _gravest(_package("flash-attn", "flash_attn", bf16))
    yield _gravest(_package("liger-kernel", "liger_kernel", device.type == "cuda"))
    yield from map(_gravest, _zero_3(device, dtype))


def _gravest(own: Check) -> Check:
    """A failure names its node."""
    found = min(ranks.gather(own), key=lambda check: ["failed", "skipped", "ok"].index(check.status))
    return found if found.status == "failed" else replace(found, node=None)


def _collective(device: torch.device) -> Check:
    if (workers := ranks.world_size()) == 1:
        return Check("collective", "skipped", "there is room for only one worker")
    nodes = len(set(ranks.gather(socket.gethostname())))  # which also makes the connections, before the clock starts
    values, started = torch.full([_NUMBERS_EXCHANGED[device.type]], ranks.rank() + 1.0, device=device), time.monotonic()
    if not bool((ranks.add_up(values) == workers * (workers + 1) / 2).all()):
        return Check("collective", "failed", "a sum over the workers is wrong; try NCCL_P2P_DISABLE=1 on every node")
    rate = 2 * values.nbytes * (workers - 1) / workers / (time.monotonic() - started)
    return Check("collective", "ok", f"{workers} {device.type} workers on {nodes} node(s), at {rate / 1e9:.2g} GB/s")


def _fast_path(device: torch.device, dtype: torch.dtype) -> Check:
    hidden, layers, vocabulary, longest = _SHAPES[device.type]
    lm = self_test.llama(hidden, layers, vocabulary, device)
    try:
        error = self_test.fast_path_error(lm, self_test.random_pieces(_SAMPLES, longest, vocabulary), dtype)
    except RunError as wrong:
        return Check("kernels", "failed", f"{wrong}; install the versions in constraints.txt")
    return Check(
        "kernels", "ok", f"on {device.type} in {_name(dtype)}, the fast path is within {error:.1g} of the plain"
    )


def _package(name: str, module: str, served: bool) -> Check:
    """After `_fast_path`, which has tried its kernel."""
    if not (served and find_spec(module)):
        return Check(name, "skipped", "optional, and not installed" if served else "optional, and not for this device")
    if cause := kernels.REJECTED.get(module):
        return Check(name, "failed", f"is not used ({cause}); install a build for this torch and GPU, or remove it")
    return Check(name, "ok", "its kernel matches PyTorch's")


@dataclass(frozen=True)
class _SameSamples:
    """A training task with one batch."""

    model: CausalModel
    pieces: Sequence[Piece]
    device: torch.device

    def batch(self, step: int, slots: Sequence[int]) -> Packed:
        return self.model.lay_out([self.pieces[slot] for slot in slots])

    def tokens(self, batch: Packed) -> int:
        return batch.tokens

    def loss(self, model: torch.nn.Module, batch: Packed) -> torch.Tensor:
        return summed_loss(model(batch, self.device), batch)


def _zero_3(device: torch.device, dtype: torch.dtype) -> Iterator[Check]:
    (hidden, layers, vocabulary, longest), workers = _SHAPES[device.type], ranks.world_size()
    lm = self_test.llama(hidden, layers, vocabulary, torch.device("cpu"))
    size, pieces = size_of(lm), self_test.random_pieces(_SAMPLES * workers, longest, vocabulary)
    loss, gradient = self_test.plain_backward(copy.deepcopy(lm).to(device), pieces)
    norm = float(gradient.norm())
    del gradient
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)

    settings = Training(steps=2, batch_size=len(pieces), learning_rate=1e-4, zero_stage=3, precision=_name(dtype))
    model = CausalModel(lm)
    engine = build_engine(model, settings, device)
    model.probe(device)
    first, second = train(_SameSamples(model, pieces, device), engine, settings, 0, Progress())
    try:
        error = self_test.within_tolerance([abs(first.loss / loss - 1), abs(first.grad_norm / norm - 1)], dtype)
        if second.loss >= first.loss:
            raise RunError("an update does not lower the loss")
        yield Check(
            "zero-3", "ok", f"two steps on {workers} {device.type} worker(s), within {error:.1g} of a plain loop"
        )
    except RunError as wrong:
        yield Check("zero-3", "failed", f"{wrong}; install the versions in constraints.txt")

    sample = sum(len(piece.inputs) for piece in pieces[ranks.rank() :: workers]) / _SAMPLES
    estimate = estimate_memory(size, settings, workers, sample, cuda=True)
    yield judge_memory(torch.cuda.max_memory_allocated(device) if device.type == "cuda" else None, estimate.device)


def judge_memory(tensors: float | None, estimate: float) -> Check:
    if tensors is None:
        return Check("memory", "skipped", "only a GPU counts its memory")
    said = f"that step's tensors took {tensors / GIB:.2f} GiB, and the estimate is {(estimate - PROCESS) / GIB:.2f}"
    if tensors <= estimate - PROCESS:
        return Check("memory", "ok", said)
    return Check("memory", "failed", f"{said}; a trial may get too few GPUs, so set resources.workers yourself")


def _name(dtype: torch.dtype) -> Literal["bf16", "fp32"]:
    return "bf16" if dtype == torch.bfloat16 else "fp32"
