"""The closed-book task, as the training loop sees it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from raybias.errors import InputError
from raybias.io.hub import ModelSource
from raybias.modeling import kernels
from raybias.modeling.distillation import with_divergences
from raybias.modeling.loading import load_model
from raybias.modeling.packing import Packed
from raybias.modeling.piece import Piece
from raybias.modeling.prefix_sharing import shares
from raybias.tasks.recall.hook_arguments import Labels
from raybias.tasks.recall.recipes.part import RecipePart, overriding
from raybias.tasks.recall.samples import Samples
from raybias.tasks.recall.training_data import TrainingData
from raybias.training.engines import build_engine
from raybias.training.settings import Training


@dataclass(frozen=True)
class Batch:
    packed: Packed
    step: int
    samples: dict[int, list[Piece]]  # by slot


class RecallTask:
    def __init__(
        self,
        source: ModelSource,
        data: TrainingData,
        parts: Sequence[RecipePart],
        question_share: float | None,
        training: Training,
        seed: int,
        device: torch.device,
    ) -> None:
        """Every worker must call this."""
        self._samples, self._steps = Samples(data, parts, question_share, training, seed), training.steps
        self._weighing = overriding(parts, "loss")
        self._tokens, self._frozen_output = data.tokens, bool(training.lora_rank or training.frozen_layers)
        vocabulary = data.tokens.vocabulary if data.tokens.cut_vocabulary else None
        torch.manual_seed(seed)  # adapters start at random, and alike on every worker
        self.model = load_model(source, vocabulary, training, [part.model for part in overriding(parts, "model")])
        self.engine = build_engine(self.model, training, device)
        self.model.probe(device)
        lm = self.model.lm
        fused_is_inexact = lm.config.model_type == "gpt_neox" and lm.dtype == torch.float32  # Pythia's huge scores
        if (fused_is_inexact or training.wants_eager_attention(device.type)) and not shares(lm, data.tokens.max_tokens):
            lm.set_attn_implementation("eager")

    def batch(self, step: int, slots: Sequence[int]) -> Batch:
        samples = {slot: self._samples.at(step, slot) for slot in slots}
        if self._frozen_output:
            samples = {slot: list(map(self._with_a_known_end, pieces)) for slot, pieces in samples.items()}
        return Batch(self.model.lay_out([piece for pieces in samples.values() for piece in pieces]), step, samples)

    def _with_a_known_end(self, piece: Piece) -> Piece:
        is_end = piece.labels == self._tokens.answer_end
        return replace(piece, labels=np.where(is_end, self._tokens.answer_end_with_adapters, piece.labels))

    def tokens(self, batch: Batch) -> int:
        return batch.packed.tokens

    def loss(self, model: torch.nn.Module, batch: Batch) -> torch.Tensor:
        device = self.engine.device
        logits, ids, weights = (
            model(batch.packed, device),
            batch.packed.labels.to(device),
            batch.packed.weights.to(device),
        )
        pieces = [(slot, piece) for slot, sample in batch.samples.items() for piece in sample]
        kept = logits.float() if any(part.needs_logits for part in self._weighing) else None
        # The chunked cross-entropy overwrites the logits, so it serves only when no part reads them.
        losses = kernels.cross_entropy(logits, ids) if kept is None else plain_cross_entropy(kept, ids)
        losses = with_divergences(losses, logits, [piece for _, piece in pieces])
        if not self._weighing:
            return (losses * weights).sum()
        asked = [self._samples.mixture.draw(batch.step, slot)[0] == "question" for slot, _ in pieces]
        lengths = [len(piece.labels) for _, piece in pieces]
        places = torch.cat([torch.arange(length) for length in lengths]).to(device)
        is_question = torch.from_numpy(np.repeat(asked, lengths)).to(device)
        labels = Labels(ids, weights, places, is_question, batch.step / self._steps, kept)
        return (changed_losses(self._weighing, losses, labels) * weights).sum()


def plain_cross_entropy(logits: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.cross_entropy(logits, ids, reduction="none")


def changed_losses(parts: Sequence[RecipePart], losses: torch.Tensor, labels: Labels) -> torch.Tensor:
    for part in overriding(parts, "loss"):
        losses = part.loss(losses, labels)
        if not (isinstance(losses, torch.Tensor) and losses.shape == labels.ids.shape and losses.requires_grad):
            raise InputError(
                f"recipe.custom: {type(part).__name__}.loss must return a loss for each label, with its gradient"
            )
    return losses
