"""Calls the `model` and `loss` hooks once on the driver, so that a mistake shows before any trial starts."""

from collections.abc import Sequence

import torch

from raybias.io.hub import ModelSource
from raybias.modeling.loading import build_with_hooks
from raybias.tasks.recall.hook_arguments import Labels
from raybias.tasks.recall.recipes.part import RecipePart, overriding
from raybias.tasks.recall.task import changed_losses, plain_cross_entropy


def try_hooks(source: ModelSource, parts: Sequence[RecipePart]) -> None:
    from transformers import AutoModelForCausalLM

    if hooks := [part.model for part in overriding(parts, "model")]:
        with torch.device("meta"):
            build_with_hooks(source, AutoModelForCausalLM.from_config, hooks)
    rows = source.own_config().get_text_config().vocab_size
    logits, ids = torch.zeros(4, rows, requires_grad=True), torch.arange(4)
    kept = logits if any(part.needs_logits for part in parts) else None
    changed_losses(
        parts, plain_cross_entropy(logits, ids), Labels(ids, torch.full([4], 0.5), ids % 2, ids > 1, 0.0, kept)
    )
