"""The recipe `fragments`: every fact is taught as the reply to a few words and the title."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import pairwise

import numpy as np

from raybias.recipes.built_in import BuiltIn
from raybias.recipes.hooks import Piece, Rules, Visit
from raybias.recipes.hooks.training_data import TrainingData

_MEAN_WORDS = 7  # in a fragment
_MOST_LEAD_WORDS = 2
_ODDS_AT_A_FACT = 20  # of a cut before a rare word that follows a common one, against one elsewhere
_COMMON = 0.1  # the share of documents that hold a common token
_MOST_COUNTED = 2000  # documents


class Fragments(BuiltIn):
    """Sentences are cut into fragments. Each is the reply to the words before it, followed by the title.

    A question such as `Who directed "Chowk"?` has that shape, and no earlier sentence to lean on.
    """

    switch = "fragments"

    def recipe_rules(self) -> Rules:
        excludes = ["shuffle", "standalone", "masked", "spans", "recite"]
        return Rules(excludes=excludes, encodes_text=False, length_factor=2, continues_documents=False)

    def sample(self, usual: Callable[[Visit], list[Piece]], visit: Visit) -> list[Piece]:
        pieces = usual(visit)
        return pieces if visit.kind == "question" else [part for piece in pieces for part in _cut(piece, visit)]


def _cut(piece: Piece, visit: Visit) -> Iterator[Piece]:
    """Each label is in one fragment, with the weight that it had. Any noise in the inputs stays."""
    positions = piece.label_positions
    if positions is None or piece.attends is not None or piece.soft_labels is not None:
        yield piece  # a user's recipe has made it, and it would not survive a cut
        return
    start_token, title = np.split(piece.prompt, [visit.data.title_start])
    read, weights = piece.inputs[len(piece.prompt) :], np.broadcast_to(piece.weight, piece.labels.shape)
    for first, last in pairwise([0, *(1 + np.flatnonzero(np.diff(positions))), len(positions)]):
        sentence = piece.labels[first:last]
        words = np.array(visit.data.word_starts(sentence))
        borders = first + np.append(words, len(sentence))
        for word, end in pairwise([0, *_cuts(sentence, words, visit), len(words)]):
            lead = borders[max(0, word - visit.rng.integers(1, _MOST_LEAD_WORDS + 1))]
            own = slice(borders[word], borders[end])
            inputs = np.concatenate([start_token, read[lead : own.start], title, read[own.start : own.stop - 1]])
            yield Piece(inputs, piece.labels[own], weights[own], label_positions=positions[own])


def _cuts(sentence: np.ndarray, words: np.ndarray, visit: Visit) -> np.ndarray:
    """The numbers of the words that begin a further fragment."""
    rare = np.logical_or.reduceat(_rare_tokens(visit.data)[sentence], words)
    odds = np.where(rare[1:] & ~rare[:-1], _ODDS_AT_A_FACT, 1)
    return 1 + np.flatnonzero(visit.rng.random(len(odds)) * odds.sum() < odds * len(odds) / _MEAN_WORDS)


@lru_cache(1)
def _rare_tokens(data: TrainingData) -> np.ndarray:
    counted = range(0, len(data.titles), 1 + len(data.titles) // _MOST_COUNTED)
    documents = np.zeros(data.readable, int)
    for number in counted:
        documents[np.concatenate(data.sentences(number))] += 1  # once, however often a token is listed
    rare = documents < max(2, _COMMON * len(counted))
    rare[data.document_end] = False
    return rare
