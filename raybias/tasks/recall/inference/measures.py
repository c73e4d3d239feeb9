"""Perplexity and the entropy of attention. Every worker must make each call, and all get the same figures."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median_low
from typing import Any

import numpy as np
import torch

from raybias.modeling.causal import CausalModel
from raybias.modeling.piece import Piece
from raybias.modeling.prompts import Prompts
from raybias.tasks.recall.data.samples import bodies_of
from raybias.tasks.recall.data.tokens import Tokens

MOST_DOCUMENTS = 200
_UNRELATED = Path(__file__).with_name("unrelated.txt")
_TOKENS_AT_ONCE = 512


@torch.no_grad()
def teacher_forced(model: CausalModel, pieces: Sequence[Piece], device: torch.device) -> tuple[np.ndarray, np.ndarray]:
    """For all the labels, end to end: each one's loss, and whether it is the model's first choice."""
    losses, right = [], []
    with _evaluating(model):
        for some in _in_batches(pieces):
            batch = model.lay_out(some)
            logits, labels = model(batch, device).float(), batch.labels.to(device)
            losses.append(torch.nn.functional.cross_entropy(logits, labels, reduction="none"))
            right.append(logits.argmax(-1) == labels)
    return torch.cat(losses).cpu().double().numpy(), torch.cat(right).cpu().numpy()


def perplexity(model: CausalModel, pieces: Sequence[Piece], device: torch.device) -> float | None:
    """The exponential of the mean loss over all labels. None if that is no number."""
    mean = teacher_forced(model, pieces, device)[0].mean()
    return math.exp(mean) if mean < 700 else None


@torch.no_grad()
def attention_entropy(model: CausalModel, pieces: Sequence[Piece], device: torch.device) -> list[float] | None:
    """In nats at each token's place, as the mean over layers, heads and pieces. None for a model that shows none."""
    lm = model.lm
    sums, counts = np.zeros((2, max(len(piece.inputs) for piece in pieces)))
    usual = lm.config._attn_implementation
    lm.set_attn_implementation("eager")  # the fast kernels never form the weights
    try:
        with _evaluating(model):
            for piece in pieces:
                ids = torch.tensor(piece.inputs[None], dtype=torch.long, device=device)
                maps = getattr(lm.base_model(input_ids=ids, use_cache=False, output_attentions=True), "attentions", ())
                if not maps or any(weights is None for weights in maps):
                    return None
                entropy = torch.stack([torch.special.entr(weights[0].float()).sum(-1).mean(0) for weights in maps])
                sums[: ids.shape[1]] += entropy.mean(0).cpu().numpy()
                counts[: ids.shape[1]] += 1
    finally:
        lm.set_attn_implementation(usual)
    return list((sums / counts).tolist())


def analyse(model: CausalModel, tokens: Tokens, rows: Sequence[int], swap: int, device: torch.device) -> dict[str, Any]:
    """Of these documents as they are stored in `tokens`, where the sentence that was first stands at `swap`."""
    whole, first_pieces, alone = [], [], []
    for row in rows:
        title, sentences = tokens.titles[row], [tokens.sentences[number] for number in tokens.documents[row]]
        pieces = [Piece.of(title, body) for body, _ in bodies_of(tokens, title, sentences)]
        whole += pieces
        first_pieces.append(pieces[0])
        # The sentence has no end token: no model was taught that a document ends there.
        *bodies, last = (body for body, _ in bodies_of(tokens, title, [sentences[min(swap, len(sentences)) - 1]]))
        alone += [Piece.of(title, body) for body in (*bodies, last[:-1])]
    return {
        "documents": len(rows),
        "document_perplexity": perplexity(model, whole, device),
        "first_sentence_perplexity": perplexity(model, alone, device),
        "median_tokens": median_low(len(piece.inputs) for piece in first_pieces),
        "attention_entropy": attention_entropy(model, first_pieces, device),
    }


def unrelated_text(prompts: Prompts, max_tokens: int, own: str | None = None) -> list[Piece]:
    """The paragraphs of the user's `own` text, or else of one written for this project, so no corpus has it."""
    pieces = []
    for passage in re.split(r"\n\s*\n", own or _UNRELATED.read_text("utf-8")):
        ids = np.array(prompts.prose(" ".join(passage.split())))
        spans = (ids[start : start + max_tokens] for start in range(0, len(ids) - 1, max_tokens - 1))
        pieces += [Piece(span[:-1], span[1:], 1.0) for span in spans]
    return pieces


def _in_batches(pieces: Sequence[Piece]) -> Iterator[Sequence[Piece]]:
    size = max(1, _TOKENS_AT_ONCE // max(len(piece.inputs) for piece in pieces))
    return (pieces[start : start + size] for start in range(0, len(pieces), size))


@contextmanager
def _evaluating(model: torch.nn.Module) -> Iterator[None]:
    was_training = model.training
    model.eval()
    try:
        yield
    finally:
        model.train(was_training)
