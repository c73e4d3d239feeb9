"""Training runs for real gloo workers. All of them share one start of the processes, which is the slow part."""

import ctypes
import gc
import os
import re
import sys
from itertools import count, islice
from pathlib import Path
from unittest import mock

import torch
import torch.distributed as dist

from raybias.config.presets import load_settings
from raybias.modeling.generation.settings import Evaluation
from raybias.modeling.loading import load_model
from raybias.modeling.ops.prefix_sharing import shares
from raybias.modeling.piece import Piece
from raybias.recipes.settings import Recipe
from raybias.tasks.recall.data.tokenization import encode
from raybias.tasks.recall.inference.measures import perplexity
from raybias.tasks.recall.inference.predictions import predict
from raybias.tasks.settings import Encoding
from raybias.training import ranks
from raybias.training.checkpoint_files import Progress
from raybias.training.checkpoints import restore_checkpoint, save_checkpoint
from raybias.training.engines import build_engine
from raybias.training.loop import train
from raybias.training.settings import Training
from tests import tiny

STAGES = [None, 0, 1, 2, 3]
BASE = {"steps": 4, "batch_size": 4, "learning_rate": 1e-3, "warmup_steps": 2, "weight_decay": 0.1}
LEARNING_RATES = [5e-4, 1e-3, 1e-3, 5e-4]
RECIPE = Recipe(dar=True, shuffle=True, question_share=0.5)
LORA = {"lora_rank": 2, "lora_alpha": 4}
ENCODING = Encoding(max_tokens=33)  # cuts the longer documents into pieces
LARGE_MODEL_SETTINGS = {"zero_stage", "precision", "activation_checkpointing", "offload"}
EVALUATION = Evaluation(batch_size=3)  # three batches for seven questions: two workers get unequal shares


def weights(lm):
    import deepspeed

    with deepspeed.zero.GatheredParameters(list(lm.parameters())):
        return {name: parameter.detach().clone() for name, parameter in lm.named_parameters()}


def private_memory_of_loading(source):
    """The most memory of its own that this worker holds up to the moment DeepSpeed builds its optimizer."""

    def held():
        ctypes.CDLL(None).malloc_trim(0)  # how much freed memory glibc keeps depends on all that ran before
        status = Path("/proc/self/status").read_text()
        return int(re.search(r"RssAnon:\s*(\d+)", status)[1]) * 1024

    settings = Training(zero_stage=3, precision="bf16")
    gc.collect()
    before = held()
    model = load_model(source, None, settings)
    loaded = held()
    with mock.patch("deepspeed.initialize", side_effect=lambda **_: [held()]):
        sharded = build_engine(model, settings, torch.device("cpu")).model
    return {"loaded": loaded - before, "sharded": sharded - before}


def probed_with_another_rounding_on(rank, source):
    """What the probes conclude under ZeRO-3, if that worker's first comparison fails, and then if its third does."""
    found = []
    for failing in (1, 3):
        verdicts = (ranks.rank() != rank or number != failing for number in count(1))
        model = load_model(source, None, settings := Training(zero_stage=3))
        build_engine(model, settings, torch.device("cpu"))
        with mock.patch("raybias.modeling.probes.alike", side_effect=verdicts):
            model.probe(torch.device("cpu"))
        found.append((model.packs, shares(model.lm, 1)))
    return found


def gathering_while_answering(source, corpus, tokens, tokenizer):
    """Under ZeRO-3, with room on both workers and on only the first: the answers, the gathers, and what stays whole."""
    found = []
    for free in (2**40, 2**40 * (ranks.rank() == 0)):
        lm = tiny.task(source, tokens, RECIPE, Training(**BASE, zero_stage=3)).model.lm
        head = lm.get_output_embeddings().weight
        layer = lm.model.layers[0].mlp.up_proj.weight
        with (
            mock.patch("raybias.training.sharded.memory_here", return_value=(free, free)),
            mock.patch.object(layer, "partition", wraps=layer.partition) as freed,
        ):
            predictions = predict(lm, tokenizer, corpus, tokens, "val", EVALUATION, 0)
        found.append({"predictions": predictions, "gathers": freed.call_count, "left": head.numel() + layer.numel()})
    return found


def worker(rank, workers, source, published, wide, folder):
    place = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": workers}
    os.environ.update({name: str(value) for name, value in place.items()}, DS_ACCELERATOR="cpu")
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{folder}/group", rank=rank, world_size=workers)
    corpus, tokenizer = tiny.corpus(), tiny.tokenizer()
    import deepspeed  # noqa: F401

    gc.freeze()  # DeepSpeed collects garbage a dozen times for each engine
    tokens, _ = encode(corpus, tokenizer, ENCODING)

    def run(recipe=RECIPE, stop_after=None, checkpoints=None, model=source, **changes):
        settings = Training(**BASE | changes)
        task = tiny.task(model, tokens, recipe, settings)
        assert task.model.packs
        engine = task.engine
        progress = restore_checkpoint(engine, checkpoints) if checkpoints else Progress()
        updates = []
        for update in islice(train(task, engine, settings, 0, progress), stop_after):
            updates.append(update)
            if checkpoints:
                save_checkpoint(engine, checkpoints, update.progress)
            if update.progress.step in (2, settings.steps):
                predictions = predict(task.model.lm, tokenizer, corpus, tokens, "val", EVALUATION, 0)
        text = Piece(tokens.sentences[0][:-1], tokens.sentences[0][1:], 1.0)
        found = {"predictions": predictions, "perplexity": perplexity(task.model, [text], torch.device("cpu"))}
        return {"updates": updates, "weights": weights(task.model.lm), **found}

    results = {}
    for stage in STAGES:
        for micro in (None, 1):
            results[stage, micro] = run(zero_stage=stage, micro_batch_size=micro)
        if workers > 1 or stage is None:
            lora = {
                "zero_stage": stage,
                "checkpoints": folder / f"lora-{stage}",
                "activation_checkpointing": workers > 1,
            }
            run(**lora, **LORA, stop_after=2)
            results[stage, "lora"] = run(**lora, **LORA)
        if workers > 1:
            # Ten documents and two a step: step 7 is in the middle of the second pass.
            long = {"recipe": RECIPE.model_copy(update={"dropout": True}), "zero_stage": stage, "steps": 10}
            results[stage, "unbroken"] = run(**long)
            run(**long, stop_after=7, checkpoints=folder / f"stage-{stage}")
            results[stage, "resumed"] = run(**long, checkpoints=folder / f"stage-{stage}")
            if stage is not None:
                results[stage, "bf16"] = run(zero_stage=stage, micro_batch_size=1, precision="bf16")
        if not stage:
            muon = {"zero_stage": stage, "optimizer": "muon"}
            results[stage, "muon"] = run(**muon)
            run(**muon, stop_after=2, checkpoints=folder / f"muon-{stage}")
            results[stage, "muon resumed"] = run(**muon, checkpoints=folder / f"muon-{stage}")
    results["muon in bf16"] = run(optimizer="muon", precision="bf16")
    if workers > 1:
        for offload in ("optimizer", "all"):
            results[offload] = run(zero_stage=3, micro_batch_size=1, offload=offload)
        results["recomputed"] = run(**long, activation_checkpointing=True)
        for preset, model in published.items():
            large = load_settings(preset).training.model_dump(include=LARGE_MODEL_SETTINGS)
            results[preset] = run(model=model, micro_batch_size=1, **large)
        results["disagreeing"] = ranks.gather(probed_with_another_rounding_on(1, source))
        results["gathering"] = gathering_while_answering(source, corpus, tokens, tokenizer)
        results["loading"] = private_memory_of_loading(wide)
    if rank == 0:
        torch.save(results, folder / "results.pt")
    dist.destroy_process_group()
