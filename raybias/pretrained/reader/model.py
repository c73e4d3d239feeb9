"""An encoder with a question-answering head, run over windows in batches of like length."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch

from raybias.pretrained.reader.windows import Framer, Window


class SpanModel(torch.nn.Module):
    def __init__(self, encoder: Any, framer: Framer, gated: bool = False) -> None:
        super().__init__()
        self.encoder, self.framer = encoder, framer
        # The learned mixin's trust in the prior, for starts and for ends. Only training uses it.
        self.gate = torch.nn.Linear(encoder.config.hidden_size, 2) if gated else None

    def forward(self, windows: Sequence[Window], multiple: int = 1) -> tuple[torch.Tensor, torch.Tensor]:
        """(windows, width, 2) logits of start and end, and (windows, 2) weights of the prior."""
        width = max(len(window.ids) for window in windows)
        width = min(-(-width // multiple) * multiple, max(width, self.framer.max_tokens))

        def padded(rows: Iterator[list[int]], filler: int) -> torch.Tensor:
            return torch.tensor([row + [filler] * (width - len(row)) for row in rows], device=self.encoder.device)

        mask = padded(([1] * len(window.ids) for window in windows), 0)
        inputs = {"input_ids": padded((window.ids for window in windows), self.framer.padding), "attention_mask": mask}
        if self.framer.takes_types:
            inputs["token_type_ids"] = padded((window.types for window in windows), 0)
        gate = self.gate if self.training else None
        output = self.encoder(**inputs, output_hidden_states=gate is not None)
        logits = torch.stack([output.start_logits, output.end_logits], dim=-1).float()
        if gate is None:
            return logits, logits.new_ones(len(windows), 2)
        pooled = output.hidden_states[-1].masked_fill(mask[..., None] == 0, -torch.inf).amax(1)
        return logits, torch.nn.functional.softplus(gate(pooled).float())


def by_length(windows: Sequence[Window], most_rows: int, most_tokens: float) -> Iterator[list[int]]:
    """The windows' numbers, in batches that need little padding."""
    batch: list[int] = []
    for number in sorted(range(len(windows)), key=lambda number: len(windows[number].ids)):
        if batch and (len(batch) >= most_rows or (len(batch) + 1) * len(windows[number].ids) > most_tokens):
            yield batch
            batch = []
        batch.append(number)
    if batch:
        yield batch
