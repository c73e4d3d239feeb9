"""Runs the hooks that act before tokenizing, and says how close the questions that they write come to the test."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from raybias.corpus.records import Corpus
from raybias.errors import InputError
from raybias.recipes.hooks.arguments import DocumentText, TextContext
from raybias.recipes.hooks.part import RecipePart, overriding
from raybias.recipes.hooks.ragged import Ragged
from raybias.reporting.verdict import OVERLAP
from raybias.scoring.answers import exact_match, f1, match, overlap


def training_text(corpus: Corpus, parts: Sequence[RecipePart], context: TextContext) -> list[DocumentText]:
    documents = [DocumentText(document, document.title, document.sentences) for document in corpus.documents]
    for part in overriding(parts, "text"):
        documents = list(part.text(documents, context))
        hook = f"recipe.custom: {type(part).__name__}.text"
        if [getattr(document, "stored", None) for document in documents] != list(corpus.documents):
            raise InputError(f"{hook} must return every document, in order; change one with dataclasses.replace")
        for document in documents:
            if not all(own and not isinstance(own, str) for own in (document.sentences, *document.versions)):
                raise InputError(f'{hook} must give document "{document.stored.id}" a list of at least one sentence')
    return documents


def stored_by(parts: Sequence[RecipePart], documents: list[DocumentText], context: TextContext) -> dict[str, Any]:
    """What the `stored_arrays` hooks return, by `Class.name`."""
    stored = {}
    for part in overriding(parts, "stored_arrays"):
        for name, value in part.stored_arrays(documents, context).items():
            kinds = dict if name.endswith(".json") else np.ndarray | Ragged
            if not (name.removesuffix(".json").isidentifier() and isinstance(value, kinds)):
                raise InputError(
                    f"recipe.custom: {type(part).__name__}.stored_arrays must give a plain name a NumPy array or a "
                    f"raybias.Ragged, or a name that ends in .json a dict; {name!r} is neither"
                )
            stored[f"{type(part).__name__}.{name}"] = value
    return stored


def overlap_with_the_test(corpus: Corpus, taught: Mapping[str, set[str]]) -> str:
    """`taught` holds the answers of the written questions, by document."""
    exact, partial, name = (match, overlap, "OVERLAP") if corpus.is_users_own else (exact_match, f1, "F1")
    tested = [(question, taught.get(question.document_id or "", ())) for question in corpus.questions_in("test")]
    nearest = [max((partial(one, question.answers) for one in answers), default=0.0) for question, answers in tested]
    same = sum(any(exact(one, question.answers) for one in answers) for question, answers in tested)
    return (
        f"{OVERLAP}, so publish these scores apart from other recipes': {same:,} of {len(tested):,} test questions "
        f"({same / len(tested):.0%}) share their answer with a written one on their document, "
        f"and the nearest written answers would score {sum(nearest) / len(tested):.0f} {name}"
    )
