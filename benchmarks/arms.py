"""Three ways to train on the same samples: each returns the times at which its warm-up and later steps ended.

All but TRL's need only torch and transformers.
"""

import tempfile
import time
from collections.abc import Sequence
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, TrainerCallback

from raybias.hardware.devices import best_device
from raybias.modeling.causal import CausalModel, summed_loss
from raybias.modeling.piece import Piece

DEVICE = torch.device(best_device())
RATE = 1e-5
WARM_UP = 2  # steps; the first ones also pay for the memory that they touch
_PADDED_WIDTH, _PADDED_ROWS, _NO_LABEL = 512, 4, -100

Steps = Sequence[Sequence[Piece]]


def now() -> float:
    if DEVICE.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


def ours(name: str, steps: Steps, bf16: bool) -> list[float]:
    """As DeepSpeed does it: the weights are in bf16, and the optimizer keeps copies in fp32."""
    model = CausalModel(AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32, use_kernels=False)).to(DEVICE)
    masters = [weight.detach().clone() for weight in model.parameters()]
    for weight in model.parameters() if bf16 else ():
        weight.data = weight.data.bfloat16()
    model.probe(DEVICE)
    if not model.lay_out(steps[0]).tree:
        raise SystemExit(f"{name} shares no prefixes here, and the benchmark counts its work as if it did")
    optimizer, clock = torch.optim.AdamW(masters, RATE, fused=True), []
    for pieces in steps:
        batch = model.lay_out(pieces)
        (summed_loss(model(batch, DEVICE), batch) / len(pieces)).backward()
        for master, weight in zip(masters, model.parameters(), strict=True):
            assert weight.grad is not None
            master.grad, weight.grad = weight.grad.float(), None
        _update(optimizer)
        for master, weight in zip(masters, model.parameters(), strict=True):
            weight.data.copy_(master)
        clock.append(now())
    return clock[WARM_UP - 1 :]


def padded(name: str, steps: Steps, bf16: bool) -> list[float]:
    """All its steps cost the same, so it warms up on one micro-batch and takes one step."""
    lm = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).to(DEVICE).train()
    optimizer, clock = torch.optim.AdamW(lm.parameters(), RATE, fused=True), []
    for pieces in (steps[0][:_PADDED_ROWS], steps[1]):
        for start in range(0, len(pieces), _PADDED_ROWS):
            rows = pieces[start : start + _PADDED_ROWS]
            inputs = padded_inputs(rows, _PADDED_WIDTH)
            with torch.autocast(DEVICE.type, torch.bfloat16, enabled=bf16):
                loss = lm(**inputs, use_cache=False).loss * len(rows) / len(pieces)
            loss.backward()
        _update(optimizer)
        clock.append(now())
    return clock


def trl(name: str, steps: Steps, bf16: bool, micro_batch: int, attention: str) -> list[float]:
    from datasets import Dataset
    from trl import SFTConfig, SFTTrainer

    clock: list[float] = []

    class Clock(TrainerCallback):
        def on_step_end(self, *_: Any, **__: Any) -> None:
            clock.append(now())

    with tempfile.TemporaryDirectory() as scratch:
        settings = SFTConfig(
            scratch,
            per_device_train_batch_size=micro_batch,
            gradient_accumulation_steps=len(steps[0]) // micro_batch,
            max_steps=len(steps),
            train_sampling_strategy="sequential",
            learning_rate=RATE,
            optim="adamw_torch_fused",
            bf16=bf16,
            use_cpu=DEVICE.type == "cpu",
            activation_checkpointing=False,  # on by default, and slower
            max_length=None,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
            padding_free=True,
        )
        SFTTrainer(
            AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32, attn_implementation=attention),
            settings,
            train_dataset=Dataset.from_list([row_of(piece) for pieces in steps for piece in pieces]),
            processing_class=AutoTokenizer.from_pretrained(name),
            callbacks=[Clock()],
        ).train()
    return clock[WARM_UP - 1 :]


def _update(optimizer: torch.optim.Optimizer) -> None:
    torch.nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], 1.0)
    optimizer.step()
    optimizer.zero_grad()


def row_of(piece: Piece) -> dict[str, list[int]]:
    ids, labels = [*piece.inputs.tolist(), int(piece.labels[-1])], piece.labels.tolist()
    return {"input_ids": ids, "labels": [_NO_LABEL] * (len(ids) - len(labels)) + labels}


def padded_inputs(pieces: Sequence[Piece], width: int) -> dict[str, torch.Tensor]:
    rows = [row | {"attention_mask": [1] * len(row["labels"])} for row in map(row_of, pieces)]
    return {
        name: torch.tensor([row[name] + [filler] * (width - len(row[name])) for row in rows], device=DEVICE)
        for name, filler in {"input_ids": 0, "labels": _NO_LABEL, "attention_mask": 0}.items()
    }
