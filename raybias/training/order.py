"""Passes over a pool in a new order each time, so that nothing is seen twice before all is seen once."""

from functools import lru_cache

import numpy as np


def item_at(seed: int, pool: int, size: int, visit: int) -> int:
    epoch, place = divmod(visit, size)
    return int(_order(seed, pool, epoch, size)[place])


@lru_cache(maxsize=8)
def _order(seed: int, pool: int, epoch: int, size: int) -> np.ndarray:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(pool, epoch))).permutation(size)
