"""Cuts a document that is longer than the length limit, losing none of it."""

from collections.abc import Sequence

# The number of a sentence among those given, and the start and end of the tokens taken from it.
Part = tuple[int, int, int]


def cut_into_pieces(lengths: Sequence[int], room: int) -> list[list[Part]]:
    """Fills pieces of at most `room` tokens with whole sentences. Only a sentence longer than that is split."""
    pieces: list[list[Part]] = []
    free = 0
    for number, length in enumerate(lengths):
        for start in range(0, length, room):
            end = min(start + room, length)
            if end - start > free:
                pieces.append([])
                free = room
            pieces[-1].append((number, start, end))
            free -= end - start
    return pieces


def positions_in_pieces(lengths: Sequence[int], room: int) -> dict[int, int]:
    """For each sentence's position in the document, its position in the piece where it starts."""
    return {
        number + 1: position
        for piece in cut_into_pieces(lengths, room)
        for position, (number, start, _) in enumerate(piece, start=1)
        if start == 0
    }


def room_for_sentences(max_tokens: int, title_tokens: int) -> int:
    """Every piece carries the title, and the last one the end token."""
    return max_tokens - title_tokens - 1
