"""Deals documents into train, val and test."""

import hashlib
from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import Self

from pydantic import Field, model_validator

from raybias.corpus.copies import copy_key, furthest_splits
from raybias.corpus.formats.fields import DocumentRow, QuestionRow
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


def draw_splits(
    contents: Iterable[tuple[str, Hashable]], shares: SplitShares, given: Collection[Split]
) -> dict[str, Split]:
    """A seeded split for each name, whatever their order. Splits the user has `given` get no more.

    `contents` pairs each name with a key for each text that it holds. Names that share a key are dealt as one.
    """
    leaders = _leaders(contents)
    order = sorted(set(leaders.values()), key=lambda name: hashlib.sha256(f"{shares.seed} {name}".encode()).digest())
    test = 0 if "test" in given else round(shares.test_share * len(order))
    val = 0 if "val" in given else round(shares.val_share * len(order))
    drawn: dict[str, Split] = {
        name: "test" if rank < test else "val" if rank < test + val else "train" for rank, name in enumerate(order)
    }
    return {name: drawn[leader] for name, leader in leaders.items()}


def _leaders(contents: Iterable[tuple[str, Hashable]]) -> dict[str, str]:
    """For each name, the least of the names that a chain of shared keys joins it to."""
    parents: dict[str, str] = {}
    holders: dict[Hashable, str] = {}

    def leader(name: str) -> str:
        while parents.setdefault(name, name) != name:
            parents[name] = parents[parents[name]]
            name = parents[name]
        return name

    for name, key in contents:
        least, other = sorted((leader(name), leader(holders.setdefault(key, name))))
        parents[other] = least
    return {name: leader(name) for name in parents}


def assign_splits(
    documents: Sequence[DocumentRow], asked: Sequence[QuestionRow], ids: Sequence[str], shares: SplitShares
) -> tuple[list[Split], list[Split]]:
    """The split of each document and of each question: what the files state, and the rest drawn.

    Copies that the files place apart stay apart here, for `join_copies` to settle.
    """
    given = _given_splits(documents, asked)
    keys = {document.id: copy_key(document.text) for document in documents}
    placed = {keys[document_id] for document_id in given}
    # A document's own split extends to its copies. A file of held-out questions gains none from a copy.
    inherited = furthest_splits((keys[document.id], document.split) for document in documents if document.split)
    # A question about no known document is split on its own.
    units = [
        (q.document.id, keys[q.document.id]) if q.document else (f"question {own}", copy_key(q.text))
        for q, own in zip(asked, ids, strict=True)
    ]
    undecided = ((name, key) for (name, key), q in zip(units, asked, strict=True) if not q.split and key not in placed)
    drawn = draw_splits(undecided, shares, {*given.values(), *(q.split for q in asked if q.split)})
    drawn |= {name: inherited.get(key, "train") for name, key in keys.items() if key in placed and name not in given}
    return (
        [given.get(document.id) or drawn.get(document.id, "train") for document in documents],
        [
            q.split or drawn.get(name) or _beside_given(q, given[name])
            for q, (name, _) in zip(asked, units, strict=True)
        ],
    )


def _given_splits(documents: Sequence[DocumentRow], asked: Sequence[QuestionRow]) -> dict[str, Split]:
    stated = {d.id: (d.split, d.where) for d in documents if d.split}
    # What a search found must not move a document away from its other questions, or get those refused.
    taken = {q.document.id for q in asked if q.document and not q.searched}
    linked = [
        (q, q.split, q.document)
        for q in asked
        if q.document and q.split and not (q.searched and q.document.id in taken)
    ]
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
