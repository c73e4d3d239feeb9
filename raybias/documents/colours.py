"""Text that no reader sees, because it has the colour of what lies behind it."""

import re

from raybias.documents.blocks import BLACKED_OUT, ProseFile

Colour = tuple[float, ...]  # red, green and blue, each from 0 to 1
BLACK, WHITE = (0.0, 0.0, 0.0), (1.0, 1.0, 1.0)


def from_hex(code: str | None) -> Colour | None:
    return tuple(part / 255 for part in bytes.fromhex(code)) if code and re.fullmatch("[0-9A-Fa-f]{6}", code) else None


def blend_in(ink: Colour | None, paper: Colour | None) -> bool:
    """None is a colour that is not known."""
    return bool(ink and paper and all(abs(a - b) < 0.05 for a, b in zip(ink, paper, strict=True)))


def unseen(text: str, paper: Colour | None, file: ProseFile) -> str:
    """Counts the text, and gives what a reader sees in its place: a gap, or a black bar."""
    file.leave_out("hidden", text)
    return text.replace(text.strip(), BLACKED_OUT if paper and max(paper) < 0.2 else "")
