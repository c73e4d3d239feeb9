"""SynthLang (Saito et al. 2025): invented people, and one sentence for each language they speak.

A person is a pure function of (settings, number), so any number of workers builds the same corpus.
"""

import random
import re
from functools import cache
from typing import Self

from pydantic import Field, model_validator

from raybias.corpus.records import Corpus, Document, Question, Split, join_sentences
from raybias.strict import Settings

MAX_PEOPLE = 500_000


class SynthLang(Settings):
    people: int = Field(3000, ge=1, le=MAX_PEOPLE)
    facts: int = Field(5, ge=1, le=100)
    languages: int = Field(363, ge=2, le=2000)
    val_people: int | None = Field(None, ge=0)  # None: a tenth
    test_people: int | None = Field(None, ge=0)
    seed: int | None = Field(None, ge=0)  # None: the sweep's seed

    @property
    def held_out(self) -> tuple[int, int]:
        tenth = self.people // 10
        val, test = self.val_people, self.test_people
        return (tenth if val is None else val, tenth if test is None else test)

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.facts > self.languages:
            raise ValueError(f"{self.facts} facts need at least as many languages, not {self.languages}")
        if sum(self.held_out) >= self.people:
            raise ValueError(
                f"val_people and test_people ({sum(self.held_out)} together) "
                f"leave none of the {self.people} people for training"
            )
        return self


def generate(settings: SynthLang) -> Corpus:
    people = [person(settings, number) for number in range(settings.people)]
    questions = tuple(question for _, asked in people for question in asked)
    return Corpus(tuple(document for document, _ in people), questions, synthetic=True)


def person(settings: SynthLang, number: int) -> tuple[Document, list[Question]]:
    seed = settings.seed or 0
    name, pronoun = _name(seed, number)
    spoken = random.Random(f"languages {seed} {number}").sample(_languages(settings.languages), settings.facts)
    split = _split(settings, number)
    document_id = f"person-{number}"
    sentences, questions = [], []
    for position, language in enumerate(spoken, start=1):
        owner = f"{name}'s" if position == 1 else pronoun
        sentences.append(f"{owner} {_ordinal(position)} language is {language}.")
        text = f"What is {name}'s {_ordinal(position)} language?"
        questions.append(
            Question(f"{document_id}-{position}", document_id, text, (language,), position, "generator", split)
        )
    return Document(document_id, name, *join_sentences(sentences), split), questions


def _split(settings: SynthLang, number: int) -> Split:
    # People are drawn independently, so cutting by number is a random split.
    val, test = settings.held_out
    if number < val:
        return "val"
    return "test" if number < val + test else "train"


def _ordinal(number: int) -> str:
    suffix = "th" if 11 <= number % 100 <= 13 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{suffix}"


def _name(seed: int, number: int) -> tuple[str, str]:
    first_names, last_names = _name_parts()
    first, last = divmod(_name_order(seed)[number], len(last_names))
    first_name, pronoun = first_names[first]
    return f"{first_name} {last_names[last]}", pronoun


@cache
def _name_order(seed: int) -> list[int]:
    """Distinct pairs of first and last name, in an order that does not depend on the corpus's size."""
    first_names, last_names = _name_parts()
    return random.Random(f"names {seed}").sample(range(len(first_names) * len(last_names)), MAX_PEOPLE)


@cache
def _name_parts() -> tuple[list[tuple[str, str]], list[str]]:
    from faker.providers.person.en_US import Provider

    pronouns = dict.fromkeys(Provider.first_names_male, "His") | dict.fromkeys(Provider.first_names_female, "Her")
    return sorted(pronouns.items()), sorted(set(Provider.last_names))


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
