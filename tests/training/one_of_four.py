"""Prints what one of four workers holds and exchanges in a step. Its process group is PyTorch's fake one."""

import gc
import json
import os

import torch
import torch.distributed as dist
from torch.testing._internal.distributed.fake_pg import FakeStore

from raybias.doctor import self_test
from raybias.modeling.causal import CausalModel
from raybias.modeling.frozen_weights import add_adapters
from raybias.training import deepspeed_engine, ranks
from raybias.training.engines import build_engine
from raybias.training.settings import Training
from tests.training.counting import Counter

WORKERS, CPU = 4, torch.device("cpu")
CASES = [
    {"zero_stage": stage, "micro_batch_size": size, "lora_rank": rank, "precision": precision}
    for stage, size, rank, precision in [
        (0, 1, None, "bf16"),
        (1, 1, None, "bf16"),
        (2, 1, None, "bf16"),
        (2, 2, None, "fp32"),
        (3, 1, None, "bf16"),
        (3, 2, None, "bf16"),
        (3, 2, 4, "bf16"),
    ]
]
# DeepSpeed's limits, scaled down as the model is: it stands for one of billions of parameters.
# Weights that are needed again within two layers stay gathered, so recomputing a layer exchanges nothing.
_LIMITS = {"param_persistence_threshold": 0, "max_reuse_distance": 400_000, "prefetch_bucket_size": 0}
_LIMITS |= {"reduce_bucket_size": 50_000, "allgather_bucket_size": 50_000}


def model():
    return self_test.llama(128, 4, 256, CPU)


def settings_of(case):
    return Training(batch_size=2 * WORKERS, activation_checkpointing=True, **case)


def counted(settings):
    with Counter() as counter:
        causal = CausalModel(model())
        causal.lm.activation_checkpointing_enable({"use_reentrant": False})
        if settings.lora_rank:
            add_adapters(causal.lm, settings)
        engine, batch = build_engine(causal, settings, CPU), causal.lay_out(self_test.random_pieces(1, 32, 256))
        for _ in range(2):  # the first makes Adam's state, and shows ZeRO-3 the order of the modules
            counter.peak, counter.exchanged = counter.held, 0
            for _ in range(settings.micro_batches(ranks.world_size())):
                engine.backward(engine.model(batch, CPU).nan_to_num().sum())
            engine.step(0.0)
    return {"peak": counter.peak, "exchanged": counter.exchanged}


if __name__ == "__main__":
    os.environ.update(DS_ACCELERATOR="cpu", RANK="0", LOCAL_RANK="0", WORLD_SIZE=str(WORKERS))
    dist.init_process_group("fake", store=FakeStore(), rank=0, world_size=WORKERS)
    gc.collect, usual = lambda: 0, deepspeed_engine._zero
    deepspeed_engine._zero = lambda *given: usual(*given) | _LIMITS
    print(json.dumps([counted(settings_of(case)) for case in CASES]))
