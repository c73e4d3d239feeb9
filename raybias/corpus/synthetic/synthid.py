"""SynthID (Saito et al. 2025): invented people, and one sentence for each of their random ids."""

import random
import string

from pydantic import Field

from raybias.corpus.synthetic.people import Fact, People

_CHARACTERS, _LENGTH = string.ascii_letters + string.digits, 10


class SynthId(People):
    facts: int = Field(10, ge=1, le=100)

    def facts_about(self, number: int, name: str, pronoun: str) -> list[Fact]:
        draw = random.Random(f"ids {self.seed or 0} {number}")
        ids = ["".join(draw.choices(_CHARACTERS, k=_LENGTH)) for _ in range(self.facts)]
        return [(f"ID{k}: {value}.", [(f"What is {name}'s ID{k}?", value)]) for k, value in enumerate(ids)]
