"""Deals documents into train, val and test."""

import hashlib
from collections.abc import Collection
from typing import Self

from pydantic import Field, model_validator

from raybias.corpus.records import Split
from raybias.strict import Settings


class SplitShares(Settings):
    val_share: float = Field(0.1, ge=0, lt=1)
    test_share: float = Field(0.1, ge=0, lt=1)
    seed: int = Field(0, ge=0)

    @model_validator(mode="after")
    def _leaves_training_data(self) -> Self:
        if self.val_share + self.test_share >= 1:
            raise ValueError("the val and test shares must add up to less than 1")
        return self


def draw_splits(ids: Collection[str], shares: SplitShares, given: Collection[Split]) -> dict[str, Split]:
    """A seeded split that does not depend on the order of `ids`. Splits the user has `given` get no more."""
    order = sorted(ids, key=lambda name: hashlib.sha256(f"{shares.seed} {name}".encode()).digest())
    test = 0 if "test" in given else round(shares.test_share * len(order))
    val = 0 if "val" in given else round(shares.val_share * len(order))
    return {name: "test" if rank < test else "val" if rank < test + val else "train" for rank, name in enumerate(order)}
