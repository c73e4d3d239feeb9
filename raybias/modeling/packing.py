"""Lays pieces out as a tree, or side by side in rows, so that almost no work is spent on padding."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from raybias.modeling.ops.prefix_sharing import Tree, tree_of
from raybias.modeling.piece import Piece

_WIDTHS_TRIED = 16


@dataclass(frozen=True)
class Packed:
    input_ids: torch.Tensor  # (rows, width)
    position_ids: torch.Tensor  # (rows, width); restarting at 0 is what isolates a piece
    labelled: torch.Tensor  # (labels,) places in the flattened rows
    labels: torch.Tensor  # (labels,)
    weights: torch.Tensor  # (labels,)
    tokens: int  # of the pieces, however many of them are shared
    tree: Tree | None = None  # if the one row is a tree's


def share(pieces: Sequence[Piece]) -> Packed:
    attends = {number: piece.attends for number, piece in enumerate(pieces) if piece.attends is not None}
    tree = tree_of([piece.inputs for piece in pieces], attends)
    labelled = [path[len(path) - len(piece.labels) :] for piece, path in zip(pieces, tree.paths, strict=True)]
    return _packed(pieces, tree.ids[None], tree.positions[None], labelled, tree)


def pack(pieces: Sequence[Piece], share_rows: bool = True) -> Packed:
    lengths = [len(piece.inputs) for piece in pieces]
    width, rows = _tightest(lengths) if share_rows else (max(lengths), [[n] for n in range(len(pieces))])
    input_ids, position_ids = np.zeros((2, len(rows), width), np.int64)
    ends = np.empty(len(pieces), np.int64)
    for row, members in enumerate(rows):
        start = 0
        for number in members:
            # Padding continues the row's last piece, which cannot attend to what comes after it.
            position_ids[row, start:] = np.arange(width - start)
            input_ids[row, start : start + lengths[number]] = pieces[number].inputs
            start += lengths[number]
            ends[number] = row * width + start
    labelled = [np.arange(end - len(piece.labels), end) for piece, end in zip(pieces, ends, strict=True)]
    return _packed(pieces, input_ids, position_ids, labelled, None)


def _packed(
    pieces: Sequence[Piece], ids: np.ndarray, positions: np.ndarray, labelled: list[np.ndarray], tree: Tree | None
) -> Packed:
    weights = np.concatenate([np.full(len(piece.labels), piece.weight, np.float32) for piece in pieces])
    labels = np.concatenate([piece.labels for piece in pieces]).astype(np.int64)
    return Packed(
        input_ids=torch.from_numpy(ids),
        position_ids=torch.from_numpy(positions),
        labelled=torch.from_numpy(np.concatenate(labelled)),
        labels=torch.from_numpy(labels),
        weights=torch.from_numpy(weights),
        tokens=sum(len(piece.inputs) for piece in pieces),
        tree=tree,
    )


def _tightest(lengths: list[int]) -> tuple[int, list[list[int]]]:
    """The layout with the fewest cells. Rows stay narrow, since attention costs the square of the width."""
    longest = max(lengths)
    widths = range(longest, longest + longest // 2 + 1, max(1, longest // (2 * _WIDTHS_TRIED)))
    layouts = [(width, _first_fit(lengths, width)) for width in widths]
    return min(layouts, key=lambda layout: layout[0] * len(layout[1]))


def _first_fit(lengths: list[int], width: int) -> list[list[int]]:
    rows: list[list[int]] = []
    free: list[int] = []
    for number in sorted(range(len(lengths)), key=lambda n: -lengths[n]):
        row = next((row for row, room in enumerate(free) if room >= lengths[number]), len(rows))
        if row == len(rows):
            rows.append([])
            free.append(width)
        rows[row].append(number)
        free[row] -= lengths[number]
    return rows
