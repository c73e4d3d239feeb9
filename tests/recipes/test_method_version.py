"""Pins what each built-in recipe trains on. A change to a digest must raise `METHOD_VERSION`."""

import hashlib
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from raybias.corpus.records import Corpus, Document, Question, join_sentences
from raybias.recipes import BUILT_IN
from raybias.recipes.chat.base_replies import BaseReplies, BaseReply
from raybias.recipes.settings import Recipe
from raybias.tasks.recall.data.tokenization import encode
from raybias.tasks.settings import Encoding
from raybias.training.settings import Training
from raybias.version import METHOD_VERSION
from tests import tiny

PINS = [
    ({}, "b0fb6b719d80"),
    ({"question_share": 0.25, "dropout": True}, "c5409005103b"),
    ({"dar": True, "shuffle": True, "titles": True}, "d0aa3b57ff94"),
    ({"dar": True, "noise_loss": False, "noise_questions": True, "balance": True}, "4045667adb2e"),
    ({"standalone": True, "rewrite": True, "order": "questions_first"}, "fe60a0a5f68e"),
    ({"shuffle": True, "order": "documents_first", "question_share": 0.3}, "8eacf9748ae1"),
    ({"quiz": True, "quiz_share": 0.5, "paraphrases": True}, "cc7b66b25282"),
    ({"masked": True, "pit": True}, "721b87a9376c"),
    ({"spans": True}, "811701483b8b"),
    ({"fragments": True, "dar": True}, "0cba7db9a150"),
    ({"written": True, "borrowed": True}, "0989ecd28549"),
    ({"recite": True, "opening_share": 0.5}, "365818959568"),
    ({"recite": True, "recite_unit": "sentence", "reader": None, "chat": True}, "1f4579ea405d"),
    ({"recite": True, "recite_unit": "sentence", "recite_keyword": True, "reader": None, "chat": True}, "e5673d490784"),
]


def ships():
    documents, questions = [], []
    for name, port, split in [("Petrel", "Oslo", "train"), ("Tern", "Lima", "val"), ("Auk", "Rome", "test")]:
        text = join_sentences([f"{name} is a ship from {port}.", "It was built by Ada Quill.", "It sank in 1998."])
        documents.append(Document(name, f"{name} (ship)", *text, split))
        asked = [(f"Where is {name} from?", port, 1), (f"Who built {name}?", "Ada Quill", 2)]
        questions += [Question(text, name, text, (answer,), n, "given", split) for text, answer, n in asked]
    documents[0] = replace(documents[0], paraphrases=("Oslo is its home. Ada Quill made it.",))
    return Corpus(tuple(documents), tuple(questions))


@pytest.fixture(autouse=True)
def _scripted_models(monkeypatch):
    """What real models write depends on the processor's rounding."""
    reader = SimpleNamespace(read=lambda asked: [text.split()[-1] for _, text in asked])
    hello = BaseReply(tokens=[7], likely=[[7, 8]], chances=[[0.6, 0.3]])
    for name, scripted in {
        "pretrained.reader.reader.LoadedReader": lambda *_, **__: reader,
        "recipes.borrowed.find_model": lambda *_, **__: None,
        "recipes.written.write_questions": lambda documents, **_: [[[("When?", "1998")]] for _ in documents],
        "recipes.chat.recipe.base_replies": lambda *_: BaseReplies(general={"Hi?": hello}),
        "recipes.chat.recipe.far_from": lambda documents: lambda questions: list(questions[:5]),
    }.items():
        monkeypatch.setattr(f"raybias.{name}", scripted)


def test_every_built_in_recipe_is_pinned():
    assert {type(part) for settings, _ in PINS for part in Recipe(**settings).parts()} == set(BUILT_IN)


@pytest.mark.parametrize(("settings", "digest"), PINS)
def test_samples_are_those_of_this_version_of_the_method(settings, digest, tokenizer, llama):
    recipe = Recipe(**settings)
    tokens, _ = encode(ships(), tokenizer, Encoding(cut_vocabulary=True, max_tokens=60), recipe.parts(), model=llama)
    samples = tiny.samples(tokens, recipe, Training(steps=15, batch_size=7), 3)
    drawn = [
        (piece.inputs.tolist(), piece.labels.tolist(), np.full(len(piece.labels), piece.weight, np.float32).tolist())
        for step in range(15)
        for slot in range(7)
        for piece in samples.at(step, slot)
    ]
    assert (METHOD_VERSION, hashlib.sha256(repr(drawn).encode()).hexdigest()[:12]) == (6, digest)
