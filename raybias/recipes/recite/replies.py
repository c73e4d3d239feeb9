"""What a reciting model writes for each sentence: that sentence, or a keyword, the title and the passage."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, pairwise

import numpy as np

from raybias.modeling.piece import cut_into_pieces, room_for_sentences, shared_opening
from raybias.recipes.hooks import TrainingData

_WORD = re.compile(r"[^\W\d_]{4,}")


class Replies:
    def __init__(self, data: TrainingData, by_sentence: bool, after_keyword: Sequence[int] = ()) -> None:
        """Given the tokens that follow it, a sentence gets a keyword too."""
        self._replies: list[np.ndarray] = []
        self._holding: dict[tuple[int, int], list[int]] = defaultdict(list)  # by document and position
        for document in range(len(data.titles)):
            title, sentences = data.titles[document], data.sentences(document)
            room = room_for_sentences(data.max_tokens, len(title))
            pieces = cut_into_pieces([len(sentence) for sentence in sentences], room)
            for parts in [[part] for piece in pieces for part in piece] if by_sentence else pieces:
                for number, _, _ in parts:
                    self._holding[document, number + 1].append(len(self._replies))
                text = [sentences[number][start:end] for number, start, end in parts]
                self._replies.append(np.concatenate(text if by_sentence else [title[data.title_start :], *text]))
        if by_sentence and after_keyword:
            # Of equally rare words, it takes the first. A tokenizer lists the common words of the language early.
            starts = [np.sort(own[data.word_starts(own)])[::-1] for own in self._replies]
            first = keywords(starts, lambda token: bool(_WORD.fullmatch(data.decode(np.array([token])))))
            self._replies = [
                np.concatenate([[k], after_keyword, own]) for k, own in zip(first, self._replies, strict=True)
            ]
        elif not by_sentence:
            first = keywords(self._replies, lambda token: data.decode(np.array([token])).isalnum())
            self._replies = list(map(np.append, first, self._replies))
        # In sorted order, a reply shares its longest opening with a neighbour.
        self._openings = [1] * len(self._replies)
        for pair in pairwise(sorted(range(len(self._replies)), key=lambda n: self._replies[n].tolist())):
            shared = shared_opening(*(self._replies[n] for n in pair))
            for n in pair:
                self._openings[n] = max(self._openings[n], shared + 1)

    def to(self, document: int, position: int, rng: np.random.Generator) -> tuple[np.ndarray, int]:
        """A reply that holds the sentence, and how many of its first tokens tell it from every other."""
        number = rng.choice(self._holding[document, position])
        return self._replies[number], self._openings[number]


replies_of = lru_cache(1)(Replies)


def keywords(passages: Sequence[np.ndarray], is_word: Callable[[int], bool]) -> Iterator[int]:
    """One token for each passage: its rarest word that no other has taken, or else the word that is taken least."""
    holding = Counter(chain.from_iterable(np.unique(passage).tolist() for passage in passages))
    words = [token for token in holding if is_word(token)] or list(holding)
    free = dict.fromkeys(words)
    for passage in passages:
        free = free or dict.fromkeys(words)
        own = (token for token in passage.tolist() if token in free)
        chosen = min(own, key=holding.__getitem__, default=next(iter(free)))
        del free[chosen]
        yield chosen
