"""Takes the markers out of an MRQA context, and says where its characters went."""

import re
from bisect import bisect_right

# MRQA's own, and the HTML tags that its Natural Questions keep.
_MARKER = r"(?:\[(?:DOC|TLE|PAR|SEP)\]|</?(?:P|Table|T[rdh]|[UOD]l|Li|D[dt]|H[1-6])(?:[ _]\w+span=\S{1,8}?)*>)"
_MARKERS = re.compile(rf"{_MARKER}(?:\s*{_MARKER})*\s*")
_CELL_BORDER = re.compile(r"(?:</?T[dh]\b[^>]*>\s*)+")


class Unmarked:
    """A context with a blank line for each run of markers, so that no sentence runs across one."""

    def __init__(self, context: str) -> None:
        texts: list[str] = []
        self._pieces = [(0, 0, 0)]  # each one's start in the context, its start in `text`, and its length
        start, size, gap = 0, 0, ""
        for marker in [*_MARKERS.finditer(context), None]:
            if piece := context[start : marker.start()].rstrip() if marker else context[start:]:
                texts.append(gap * bool(texts) + piece)
                size += len(texts[-1])
                self._pieces.append((start, size - len(piece), len(piece)))
            if marker:
                start, gap = marker.end(), " | " if _CELL_BORDER.fullmatch(marker[0]) else "\n\n"
        self.text = "".join(texts)

    def moved(self, offset: int) -> int:
        old, new, length = self._pieces[bisect_right(self._pieces, max(offset, 0), key=lambda piece: piece[0]) - 1]
        return new + min(offset - old, length)
