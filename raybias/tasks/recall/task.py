"""The closed-book task, as the training loop sees it."""

from collections.abc import Sequence

import torch

from raybias.io.hub import ModelSource
from raybias.modeling.causal import CausalModel, summed_loss
from raybias.modeling.loading import load_model
from raybias.modeling.packing import Packed
from raybias.modeling.prefix_sharing import shares
from raybias.tasks.recall.recipes import RecipePart
from raybias.tasks.recall.samples import Samples
from raybias.tasks.recall.settings import Recipe
from raybias.tasks.recall.tokens import Tokens
from raybias.training.engines import build_engine
from raybias.training.settings import Training


class RecallTask:
    def __init__(
        self,
        source: ModelSource,
        tokens: Tokens,
        recipe: Recipe,
        training: Training,
        seed: int,
        device: torch.device,
        own: RecipePart | None = None,
    ) -> None:
        """Every worker must call this."""
        self._samples = Samples(tokens, recipe, training, seed, own)
        vocabulary = tokens.vocabulary if tokens.cut_vocabulary else None
        torch.manual_seed(seed)  # adapters start at random, and alike on every worker
        self.model: CausalModel = load_model(source, recipe.attention_dropout, vocabulary, training)
        self.engine = build_engine(self.model, training, device)
        self.model.probe(device)
        if training.wants_eager_attention(device.type) and not shares(self.model.lm, tokens.max_tokens):
            self.model.lm.set_attn_implementation("eager")

    def batch(self, step: int, slots: Sequence[int]) -> Packed:
        return self.model.lay_out([piece for slot in slots for piece in self._samples.at(step, slot)])

    def tokens(self, batch: Packed) -> int:
        return batch.tokens

    def loss(self, model: torch.nn.Module, batch: Packed) -> torch.Tensor:
        return summed_loss(model(batch, self.engine.device), batch)
