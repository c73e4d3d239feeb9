"""What a study is made of: exhibits, each of which compares arms."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from raybias.tasks.settings import Params

# `uneven` has paraphrases, and fewer training questions on later sentences. Real text serves as it is.
Data = Literal["text", "uneven", "synthlang", "10-facts", "20-facts", "yes-no", "synthid"]
Kind = Literal["positions", "yes-no", "controls", "moved", "front", "perplexity", "entropy", "verdicts"]
GUESSING = "guessing"  # the arm that trains on the questions alone


@dataclass(frozen=True)
class Arm:
    """One way of training. Arms with the same label and different `swap` make one line."""

    label: str
    data: Data
    model: str
    params: Params = field(default_factory=dict)
    swap: int = 1
    times: int = 1  # the preset's length of training
    seeds: int = 1


@dataclass(frozen=True)
class Exhibit:
    name: str  # of its files
    heading: str
    kind: Kind
    arms: Sequence[Arm]
