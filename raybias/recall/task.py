"""The closed-book task, as the training loop sees it."""

from collections.abc import Sequence

import torch

from raybias.recall.hub import ModelSource
from raybias.recall.model import CausalModel, load_model
from raybias.recall.packing import Packed, pack
from raybias.recall.samples import Samples
from raybias.recall.settings import Recipe
from raybias.recall.tokens import Tokens


class RecallTask:
    def __init__(self, source: ModelSource, tokens: Tokens, recipe: Recipe, batch_size: int, seed: int) -> None:
        self._samples = Samples(tokens, recipe, batch_size, seed)
        vocabulary = tokens.vocabulary if tokens.cut_vocabulary else None
        self.model: CausalModel = load_model(source, recipe.attention_dropout, vocabulary)

    def batch(self, step: int, slots: Sequence[int]) -> Packed:
        return pack([piece for slot in slots for piece in self._samples.at(step, slot)], self.model.packs)

    def tokens(self, batch: Packed) -> int:
        return batch.tokens

    def loss(self, model: torch.nn.Module, batch: Packed) -> torch.Tensor:
        device = next(model.parameters()).device
        logits = model(batch.input_ids.to(device), batch.position_ids.to(device), batch.labelled.to(device))
        losses = torch.nn.functional.cross_entropy(logits.float(), batch.labels.to(device), reduction="none")
        return (losses * batch.weights.to(device)).sum()
