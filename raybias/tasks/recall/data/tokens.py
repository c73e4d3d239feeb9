"""A tokenized corpus, and the folder in which the driver stores it for the workers."""

from dataclasses import dataclass, field, fields
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from raybias.io.storage import read_stored, write_json
from raybias.modeling.prompts import Prompts
from raybias.recipes.hooks.arguments import AnswerFormat
from raybias.recipes.hooks.ragged import Ragged, TokenRows
from raybias.recipes.hooks.training_data import TrainingData

FORMAT = 5
MANIFEST = "tokens.json"


@dataclass(frozen=True)
class Tokens:
    """Ids are the model's rows. With a cut vocabulary, `vocabulary` comes first, and then the tokenizer's others."""

    titles: Ragged
    other_titles: Ragged  # a group for each document
    sentences: Ragged
    documents: Ragged  # each document's rows of `sentences`, and after them each other version's
    versions: Ragged  # each document's rows of `documents`; empty if none has another version
    held_out: np.ndarray  # whether each document is one of val or test
    questions: Ragged  # training questions only
    answers: Ragged
    question_documents: np.ndarray  # the document of each training question; -1 for none
    question_positions: np.ndarray  # of each one's answer; 0 for none
    quizzes: Ragged  # a group for each document, of a prompt and its answer in turn
    val_prompts: Ragged  # an empty row is a question too long to ask
    test_prompts: Ragged
    vocabulary: np.ndarray  # the tokenizer's id for each of ours
    ordinary: np.ndarray  # the ids that are not special, in the tokenizer's order; a cut leaves out none
    title_start: int  # how many start tokens a title has
    document_end: int
    answer_end: int
    answer_end_with_adapters: int  # they leave the output layer as it is, which may not know a template's end
    max_tokens: int
    longest_answer: int
    cut_vocabulary: bool
    answer_format: AnswerFormat
    asks_about_held_out: bool  # a recipe wrote questions on val or test documents
    stored: dict[str, Any] = field(default_factory=dict)  # what recipes keep, by `Class.name`

    def highest_id(self) -> int:
        """Of those that the model will read or write."""
        texts = [value.flat for value in (vars(self) | self.stored).values() if isinstance(value, TokenRows)]
        arrays = [*texts, *[self.vocabulary] * self.cut_vocabulary]
        return int(max(self.document_end, self.answer_end, *(array.max(initial=0) for array in arrays)))

    def writable(self) -> np.ndarray:
        """The ordinary ids that can be labels."""
        return self.ordinary[self.ordinary < len(self.vocabulary)]

    def for_recipes(self, tokenizer: Any = None, chat_template: bool = True) -> TrainingData:
        own = vars(self) | {"tokenizer": tokenizer}
        own["make_prompts"] = partial(Prompts, tokenizer, chat_template, self.answer_format.prompt)
        return TrainingData(*(own[one.name.lstrip("_")] for one in fields(TrainingData) if one.init))

    def save(self, folder: Path) -> None:
        plain, depths = {}, {}
        own = vars(self) | {"answer_format": self.answer_format.model_dump(), "stored": {}}
        for name, value in (own | self.stored).items():
            if not isinstance(value, Ragged | np.ndarray):
                plain[name] = value
                continue
            depths[name] = 0
            while isinstance(value, Ragged):
                np.save(folder / f"{name}.offsets-{depths[name]}.npy", value.offsets)
                value, depths[name] = value.values, depths[name] + 1
            np.save(folder / f"{name}.npy", value, allow_pickle=False)
        write_json(folder / MANIFEST, {"format": FORMAT, **plain, "arrays": depths})

    @classmethod
    def load(cls, folder: Path) -> Self:
        def mapped(name: str) -> np.ndarray:
            # A plain view of the mapping: slicing a `np.memmap` is several times slower.
            return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))

        values = read_stored(folder / MANIFEST, FORMAT)
        del values["format"]
        for name, depth in values.pop("arrays").items():
            values[name] = mapped(name)
            for level in reversed(range(depth)):
                values[name] = Ragged(values[name], mapped(f"{name}.offsets-{level}"))
        values["stored"] = {name: values.pop(name) for name in list(values) if "." in name}
        values["answer_format"] = AnswerFormat(**values["answer_format"])
        return cls(**values)
