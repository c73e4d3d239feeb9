"""A causal model as training calls it. With what it imports, it needs only torch and transformers."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from raybias.errors import InputError
from raybias.hardware import cpu_linear
from raybias.modeling.ops import kernels, prefix_sharing
from raybias.modeling.packing import Packed, pack, share
from raybias.modeling.piece import Piece
from raybias.modeling.probes import drops_attention, isolates_packed_samples, share_prefixes_if_exact

_CPU_ROWS = 16  # oneDNN compiles a matrix product for each new shape, so steps share a few


class CausalModel(torch.nn.Module):
    """A transformers model whose vocabulary projection runs only at the places asked for."""

    def __init__(self, lm: Any, attention_dropout: float = 0.0) -> None:
        super().__init__()
        self.lm = lm
        self.heads = torch.nn.ModuleList()  # recipes' own, which an export leaves out
        cpu_linear.speed_up(lm)
        self.packs = False
        self._attention_dropout = attention_dropout

    def probe(self, device: torch.device) -> None:
        """Finds out whether samples can share a row or their prefixes, and refuses a dropout that does not act.

        Every worker must call this, once an engine holds the model: a large one runs only when sharded.
        """
        kernels.fuse_norms(self.lm, device)
        self.packs = isolates_packed_samples(self.lm, device)
        if self.packs:
            share_prefixes_if_exact(self.lm, device)
        if self._attention_dropout and not drops_attention(self.lm, self._attention_dropout, device):
            raise InputError(f"model {self.lm.name_or_path}: ignores its attention dropout; train it without")
        self.train()

    def lay_out(self, pieces: Sequence[Piece]) -> Packed:
        longest = max(len(piece.inputs) for piece in pieces)
        if prefix_sharing.shares(self.lm, longest):
            return share(pieces)
        if any(piece.attends is not None for piece in pieces):
            raise InputError(f"model {self.lm.name_or_path}: has an attention of its own, and cannot honour `attends`")
        return pack(pieces, self.packs)

    def forward(self, batch: Packed, device: torch.device, with_heads: bool = False) -> Any:
        """The logits at each label, as (labels, vocabulary). `with_heads`, also a list of the extra heads' outputs."""
        places = batch.labelled.to(device)
        if batch.tree:
            inputs = prefix_sharing.inputs_of(batch.tree.filled_to(_CPU_ROWS if device.type == "cpu" else 1), device)
        else:
            # transformers isolates packed samples only when there is no cache and no attention mask.
            positions = {"position_ids": batch.position_ids.to(device)} if self.packs else {}
            inputs = {"input_ids": batch.input_ids.to(device), **positions}
        hidden: list[torch.Tensor] = []
        logits = logits_at(self.lm, places, hidden.append, **inputs, use_cache=False)
        return (logits, [head(hidden[0]) for head in self.heads]) if with_heads else logits


def summed_loss(logits: torch.Tensor, batch: Packed) -> torch.Tensor:
    """The samples' losses, added up. It may overwrite the logits."""
    return (kernels.cross_entropy(logits, batch.labels.to(logits.device)) * batch.weights.to(logits.device)).sum()


def logits_at(
    lm: Any, places: torch.Tensor, on_hidden: Callable[[torch.Tensor], None] = lambda _: None, **inputs: Any
) -> torch.Tensor:
    """Narrowing the head's input, and not calling the head ourselves, keeps Gemma's cap or Granite's scale."""

    def select(_: torch.nn.Module, hidden: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor]:
        on_hidden(chosen := prefix_sharing.gather(hidden[0].flatten(0, 1), places))
        return (chosen.unsqueeze(0),)

    with lm.get_output_embeddings().register_forward_pre_hook(select):
        return lm(**inputs).logits.squeeze(0)
