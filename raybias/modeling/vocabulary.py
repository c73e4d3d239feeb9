"""Numbers the tokens of a model whose vocabulary is cut: those that it writes first, then those that it only reads."""

from collections.abc import Sequence

import numpy as np


def rows_of(ids: Sequence[int] | np.ndarray, vocabulary: np.ndarray) -> np.ndarray:
    """The model's row for each of the tokenizer's ids. `vocabulary` holds the ids that it writes, in order."""
    ids = np.asarray(ids, np.int64)
    below = np.searchsorted(vocabulary, ids)
    return np.where(np.take(vocabulary, below, mode="clip") == ids, below, len(vocabulary) + ids - below)


def ids_of(rows: Sequence[int] | np.ndarray, vocabulary: np.ndarray) -> np.ndarray:
    """The inverse of `rows_of`."""
    rows = np.asarray(rows, np.int64)
    among_others = rows - len(vocabulary)
    others = among_others + np.searchsorted(vocabulary - np.arange(len(vocabulary)), among_others, side="right")
    return np.where(among_others < 0, np.take(vocabulary, rows, mode="clip"), others)
