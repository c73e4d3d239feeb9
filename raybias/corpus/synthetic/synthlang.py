"""SynthLang (Saito et al. 2025): invented people, and one sentence for each language they speak."""

import random
import re
from functools import cache
from typing import Self

from pydantic import Field, model_validator

from raybias.corpus.synthetic.people import Fact, People


class SynthLang(People):
    languages: int = Field(363, ge=2, le=2000)
    """The number of possible answers."""
    yes_no: bool = False
    """Ask about a true and a false statement of each fact."""

    @model_validator(mode="after")
    def _has_enough_languages(self) -> Self:
        if self.facts > self.languages:
            raise ValueError(f"{self.facts} facts need at least as many languages, not {self.languages}")
        return self

    def facts_about(self, number: int, name: str, pronoun: str) -> list[Fact]:
        draw, languages = random.Random(f"languages {self.seed or 0} {number}"), _languages(self.languages)
        facts = []
        for position, language in enumerate(draw.sample(languages, self.facts), start=1):
            which = f"{_ordinal(position)} language"
            asked = [(f"What is {name}'s {which}?", language)]
            if self.yes_no:
                other = next(drawn for drawn in draw.sample(languages, 2) if drawn != language)
                asked = [
                    (f"{name}'s {which} is {stated}. Is it correct? Answer with yes or no.", answer)
                    for stated, answer in ((language, "Yes"), (other, "No"))
                ]
            owner = f"{name}'s" if position == 1 else pronoun
            facts.append((f"{owner} {which} is {language}.", asked))
        return facts


def _ordinal(number: int) -> str:
    suffix = "th" if 11 <= number % 100 <= 13 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{suffix}"


@cache
def _languages(count: int) -> list[str]:
    """One-word ISO 639 names: first those with a two-letter code, which a model is likeliest to know."""
    import pycountry

    named = [language for language in pycountry.languages if re.fullmatch("[A-Z][a-z]{2,}", language.name)]
    major = sorted({language.name for language in named if hasattr(language, "alpha_2")})
    minor = sorted({language.name for language in named if len(language.name) > 4} - set(major))
    shuffler = random.Random("languages")
    shuffler.shuffle(major)
    shuffler.shuffle(minor)
    return (major + minor)[:count]
