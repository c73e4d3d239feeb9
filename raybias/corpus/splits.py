"""Deals documents into train, val and test."""

import hashlib
from collections.abc import Collection, Sequence
from typing import Self

from pydantic import Field, model_validator

from raybias.corpus.reading.fields import DocumentRow, QuestionRow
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


def assign_splits(
    documents: Sequence[DocumentRow], asked: Sequence[QuestionRow], ids: Sequence[str], shares: SplitShares
) -> tuple[list[Split], list[Split]]:
    """The split of each document and of each question: what the files state, and the rest drawn."""
    given = _given_splits(documents, asked)
    # A question about no known document is split on its own.
    units = [q.document.id if q.document else f"question {own}" for q, own in zip(asked, ids, strict=True)]
    undecided = {unit for unit, q in zip(units, asked, strict=True) if not q.split and unit not in given}
    drawn = draw_splits(undecided, shares, {*given.values(), *(q.split for q in asked if q.split)})
    return (
        [given.get(document.id) or drawn.get(document.id, "train") for document in documents],
        [q.split or drawn.get(unit) or _beside_given(q, given[unit]) for q, unit in zip(asked, units, strict=True)],
    )


def _given_splits(documents: Sequence[DocumentRow], asked: Sequence[QuestionRow]) -> dict[str, Split]:
    stated = {d.id: (d.split, d.where) for d in documents if d.split}
    linked = [(q, q.split, q.document) for q in asked if q.document and q.split]
    for question, split, document in sorted(linked, key=lambda item: not item[0].names_document):
        first, where = stated.setdefault(document.id, (split, question.where))
        if first != split and question.names_document:
            raise question.error(
                f'this is a {split} question, but {where} puts "{document.title}" in {first}; splits are by document'
            )
    return {document_id: split for document_id, (split, _) in stated.items()}


def _beside_given(question: QuestionRow, split: Split) -> Split:
    """The split of a question that states none, about a document that has one."""
    assert question.document
    if question.document.split or split == "train":
        return split
    if not question.names_document:
        return "train"
    raise question.error(
        f'"{question.document.title}" also has {split} questions, and splits are by document; '
        f"move this question to the {split} file, or remove it"
    )
