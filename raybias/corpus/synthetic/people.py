"""Invented people, on whom the synthetic corpora are built.

A person is a pure function of (settings, number), so any number of workers builds the same corpus.
"""

import random
from abc import abstractmethod
from functools import cache, partial
from typing import Self

from pydantic import Field, model_validator

from raybias.corpus.mapper import Mapper
from raybias.corpus.parallel_store import save_in_parallel
from raybias.corpus.records import Corpus, Document, Question, Split, join_sentences
from raybias.corpus.store import Part, make_part
from raybias.io.destinations import Claim
from raybias.io.storage import Location
from raybias.strict import Settings

MAX_PEOPLE = 10_000_000
_TWO_PART_NAMES = 500_000
_FACTS_PER_PART = 50_000

Asked = tuple[str, str]  # a question and its answer
Fact = tuple[str, list[Asked]]  # a sentence, and what is asked about it


class People(Settings):
    people: int = Field(3000, ge=1, le=MAX_PEOPLE)
    """Invented people, each of whom is one document."""
    facts: int = Field(5, ge=1, le=100)
    """Sentences, and questions, for each person."""
    val_people: int | None = Field(None, ge=0)
    """People whose questions form the val split. `null` is a tenth."""
    test_people: int | None = Field(None, ge=0)
    """The same for test."""
    seed: int | None = Field(None, ge=0)
    """Set it to keep one corpus while `seed` changes."""

    @abstractmethod
    def facts_about(self, number: int, name: str, pronoun: str) -> list[Fact]:
        """Every person must get as many questions."""

    @property
    def kind(self) -> str:
        return type(self).__name__.lower()

    @property
    def held_out(self) -> tuple[int, int]:
        tenth = self.people // 10
        val, test = self.val_people, self.test_people
        return (tenth if val is None else val, tenth if test is None else test)

    @model_validator(mode="after")
    def _leaves_training_data(self) -> Self:
        if sum(self.held_out) >= self.people:
            raise ValueError(
                f"val_people and test_people ({sum(self.held_out)} together) "
                f"leave none of the {self.people} people for training"
            )
        return self


def generate(settings: People, numbers: range | None = None) -> Corpus:
    people = [_person(settings, number) for number in numbers or range(settings.people)]
    questions = tuple(question for _, asked in people for question in asked)
    return Corpus(tuple(document for document, _ in people), questions, synthetic=True)


def save_people(
    settings: People, folder: Claim | Location, mapper: Mapper = map, facts_per_part: int = _FACTS_PER_PART
) -> None:
    size, everyone = max(1, facts_per_part // settings.facts), range(settings.people)
    ranges = [everyone[start : start + size] for start in everyone[::size]]
    save_in_parallel(partial(_part, settings), ranges, folder, {settings.kind: settings.model_dump()}, mapper)


def name_of(seed: int, number: int) -> tuple[str, str]:
    """With its possessive pronoun. Once the pairs of names are used up, a middle name keeps them apart."""
    first_names, last_names = _name_parts()
    turn, place = divmod(number, _TWO_PART_NAMES)
    first, last = divmod(_name_order(seed)[place], len(last_names))
    first_name, pronoun = first_names[first]
    middle = f" {last_names[(last + turn) % len(last_names)]}" if turn else ""
    return f"{first_name}{middle} {last_names[last]}", pronoun


def _part(settings: People, numbers: range) -> Part:
    some = generate(settings, numbers)
    return make_part(some.documents, some.questions, numbers.start, numbers.start * len(some.questions) // len(numbers))


def _person(settings: People, number: int) -> tuple[Document, list[Question]]:
    name, pronoun = name_of(settings.seed or 0, number)
    facts, split, own = settings.facts_about(number, name, pronoun), _split(settings, number), f"person-{number}"
    questions = [
        Question(f"{own}-{position}{'b' * turn}", own, text, (answer,), position, "generator", split, settings.kind)
        for position, (_, asked) in enumerate(facts, start=1)
        for turn, (text, answer) in enumerate(asked)
    ]
    return Document(own, name, *join_sentences([sentence for sentence, _ in facts]), split), questions


def _split(settings: People, number: int) -> Split:
    # People are drawn independently, so cutting by number is a random split.
    val, test = settings.held_out
    if number < val:
        return "val"
    return "test" if number < val + test else "train"


@cache
def _name_order(seed: int) -> list[int]:
    """Distinct pairs of first and last name, in an order that does not depend on the corpus's size."""
    first_names, last_names = _name_parts()
    return random.Random(f"names {seed}").sample(range(len(first_names) * len(last_names)), _TWO_PART_NAMES)


@cache
def _name_parts() -> tuple[list[tuple[str, str]], list[str]]:
    from faker.providers.person.en_US import Provider

    pronouns = dict.fromkeys(Provider.first_names_male, "His") | dict.fromkeys(Provider.first_names_female, "Her")
    return sorted(pronouns.items()), sorted(set(Provider.last_names))
