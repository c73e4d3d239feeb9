"""The closed-book task, as the training loop sees it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from raybias.errors import InputError
from raybias.io.hub import ModelSource
from raybias.modeling.loading import build_with_hooks, load_model
from raybias.modeling.ops import kernels
from raybias.modeling.ops.distillation import with_divergences
from raybias.modeling.packing import Packed
from raybias.modeling.piece import Piece
from raybias.recipes.hooks.arguments import Labels
from raybias.recipes.hooks.part import RecipePart, overriding
from raybias.recipes.hooks.training_data import TrainingData
from raybias.tasks.recall.data.mixture import Mixture
from raybias.tasks.recall.data.samples import Samples
from raybias.tasks.recall.data.tokens import Tokens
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
        tokens: Tokens,
        data: TrainingData,
        parts: Sequence[RecipePart],
        question_share: float | None,
        training: Training,
        seed: int,
        device: torch.device,
    ) -> None:
        """Every worker must call this."""
        self._samples, self._steps = Samples(tokens, data, parts, question_share, training, seed), training.steps
        self._weighing = overriding(parts, "loss")
        self._tokens, self._frozen_output = tokens, bool(training.lora_rank or training.frozen_layers)
        vocabulary = tokens.vocabulary if tokens.cut_vocabulary else None
        torch.manual_seed(seed)  # adapters start at random, and alike on every worker
        hooks = [part.model for part in overriding(parts, "model")]
        self.model = load_model(source, vocabulary, training, hooks, seed=seed)
        self._with_heads = overriding(parts, "extra_head")
        self.model.heads.extend(extra_head_of(part, self.model.lm) for part in self._with_heads)
        self.engine = build_engine(self.model, training, device)
        self.model.probe(device)

    def batch(self, step: int, slots: Sequence[int]) -> Batch:
        samples = {slot: self._samples.at(step, slot) for slot in slots}
        if self._frozen_output:
            samples = {slot: [with_a_known_end(one, self._tokens) for one in own] for slot, own in samples.items()}
        return Batch(self.model.lay_out([piece for pieces in samples.values() for piece in pieces]), step, samples)

    def tokens(self, batch: Batch) -> int:
        return batch.packed.tokens

    def loss(self, model: torch.nn.Module, batch: Batch) -> torch.Tensor:
        logits, outputs = model(batch.packed, self.engine.device, with_heads=True)
        by_part = dict(zip(map(id, self._with_heads), outputs, strict=True))
        return batch_loss(logits, batch, self._weighing, self._samples.mixture, self._steps, by_part)


def with_a_known_end(piece: Piece, tokens: Tokens) -> Piece:
    """For a model whose output layer is frozen."""
    is_end = piece.labels == tokens.answer_end
    return replace(piece, labels=np.where(is_end, tokens.answer_end_with_adapters, piece.labels))


def batch_loss(
    logits: torch.Tensor,
    batch: Batch,
    parts: Sequence[RecipePart],
    mixture: Mixture,
    steps: int,
    head_outputs: Mapping[int, torch.Tensor] | None = None,
) -> torch.Tensor:
    """The samples' losses, added up. `logits` are those at the labels, and may be overwritten."""
    device, weighing = logits.device, overriding(parts, "loss")
    ids, weights = batch.packed.labels.to(device), batch.packed.weights.to(device)
    pieces = [(slot, piece) for slot, sample in batch.samples.items() for piece in sample]
    kept = logits.float() if any(part.needs_logits for part in weighing) else None
    # The chunked cross-entropy overwrites the logits, so it serves only when no part reads them.
    losses = kernels.cross_entropy(logits, ids) if kept is None else plain_cross_entropy(kept, ids)
    losses = with_divergences(losses, logits, [piece for _, piece in pieces])
    if not weighing:
        return (losses * weights).sum()
    asked = [mixture.draw(batch.step, slot)[0] == "question" for slot, _ in pieces]
    lengths = [len(piece.labels) for _, piece in pieces]
    places = torch.cat([torch.arange(length) for length in lengths]).to(device)
    is_question = torch.from_numpy(np.repeat(asked, lengths)).to(device)
    positions = torch.from_numpy(np.concatenate([_positions_of(piece) for _, piece in pieces])).to(device)
    labels = Labels(ids, weights, places, is_question, batch.step / steps, kept, positions)
    return (changed_losses(weighing, losses, labels, head_outputs or {}) * weights).sum()


def _positions_of(piece: Piece) -> np.ndarray:
    """Zeros for a piece that holds no document, or whose labels a hook has changed."""
    known = piece.label_positions
    return known if known is not None and len(known) == len(piece.labels) else np.zeros(len(piece.labels), int)


def extra_head_of(part: RecipePart, lm: Any) -> torch.nn.Module:
    head = part.extra_head(*reversed(lm.get_output_embeddings().weight.shape))
    if not (isinstance(head, torch.nn.Module) and part.overrides("loss")):
        raise InputError(f"recipe.custom: {type(part).__name__}.extra_head must return a module, for its `loss` to use")
    return head


def plain_cross_entropy(logits: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.cross_entropy(logits, ids, reduction="none")


def changed_losses(
    parts: Sequence[RecipePart], losses: torch.Tensor, labels: Labels, head_outputs: Mapping[int, torch.Tensor]
) -> torch.Tensor:
    """`head_outputs` are by the `id` of their part."""
    for part in overriding(parts, "loss"):
        losses = part.loss(losses, replace(labels, head_output=head_outputs.get(id(part))))
        if not (isinstance(losses, torch.Tensor) and losses.shape == labels.ids.shape and losses.requires_grad):
            raise InputError(
                f"recipe.custom: {type(part).__name__}.loss must return a loss for each label, with its gradient"
            )
    return losses


def try_hooks(source: ModelSource, parts: Sequence[RecipePart]) -> None:
    """Calls the hooks that act on the model once on the driver, so that a mistake shows before any trial starts."""
    from transformers import AutoModelForCausalLM

    with torch.device("meta"):
        lm = build_with_hooks(source, AutoModelForCausalLM.from_config, [p.model for p in overriding(parts, "model")])
    rows, width = lm.get_output_embeddings().weight.shape
    outputs = {id(part): extra_head_of(part, lm)(torch.zeros(4, width)) for part in overriding(parts, "extra_head")}
    logits, ids = torch.zeros(4, rows, requires_grad=True), torch.arange(4)
    kept = logits if any(part.needs_logits for part in parts) else None
    labels = Labels(ids, torch.full([4], 0.5), ids % 2, ids > 1, 0.0, kept, (ids < 2).long())
    changed_losses(parts, plain_cross_entropy(logits, ids), labels, outputs)
