"""Turns a checkpoint into a folder that plain transformers loads."""

from pathlib import Path

import torch

from raybias.hub import ModelSource
from raybias.training.engines import saved_weights


def export_model(source: ModelSource, checkpoint: Path, zero_stage: int | None, folder: Path) -> None:
    """Writes fp32 weights, with the original's config and tokenizer."""
    from transformers import AutoModelForCausalLM

    lm = AutoModelForCausalLM.from_pretrained(source.name, revision=source.revision, dtype=torch.float32)
    weights = saved_weights(checkpoint, zero_stage)
    lm.load_state_dict({name.removeprefix("lm."): weight for name, weight in weights.items()})
    lm.save_pretrained(folder)
    source.tokenizer().save_pretrained(folder)
