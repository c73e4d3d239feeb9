"""Draws a page to see which letters show. That needs no list of the ways to hide one."""

import math
from typing import Any

import pypdfium2.raw as pdfium

_SCALE, _MOST_PIXELS = 2, 2400  # to a point, and along the page
_CONTRAST = 10  # of 255
_MARGIN = 2  # pixels


class Picture:
    def __init__(self, page: Any) -> None:
        self._left, bottom, right, self._top = page.get_bbox()
        width, height = max(1, right - self._left), max(1, self._top - bottom)
        self._scale = min(_SCALE, _MOST_PIXELS / max(width, height))
        self._size = width * self._scale, height * self._scale
        images = (image.get_bounds() for image in page.get_objects([pdfium.FPDF_PAGEOBJ_IMAGE], max_depth=1))
        self._pixels: Any = None  # a scan's recognised text lies behind it
        if not any((east - west) * (north - south) > 0.8 * width * height for west, south, east, north in images):
            page.set_rotation(0)
            self._bitmap = page.render(self._scale, grayscale=True, may_draw_forms=False)
            self._pixels = self._bitmap.to_numpy()

    def cover(self, left: float, bottom: float, right: float, top: float) -> int | None:
        """The one shade, from black at 0, that shows where a letter's outline lies. None, if the letter does."""
        x, end = (left - self._left) * self._scale, (right - self._left) * self._scale
        y, foot = (self._top - top) * self._scale, (self._top - bottom) * self._scale
        if not (end > 0 and x < self._size[0] and foot > 0 and y < self._size[1]):
            return 255
        if self._pixels is None or end <= x or foot <= y:
            return None
        if self._shade(x + 1, y + 1, end - 1, foot - 1) is None and min(end - x, foot - y) > 2:
            return None
        # A stroke such as l or - fills its outline, but differs from both sides. A black bar goes on past one at least.
        if 2 * (foot - y) < end - x or foot - y < 2 * _MARGIN:
            return self._shade(x, y - _MARGIN, end, foot + _MARGIN)
        shade = self._shade(x - _MARGIN, y + 1, end, foot - 1)
        return self._shade(x, y + 1, end + _MARGIN, foot - 1) if shade is None else shade

    def _shade(self, left: float, top: float, right: float, foot: float) -> int | None:
        shown = self._pixels[max(0, int(top)) : math.ceil(foot), max(0, int(left)) : math.ceil(right)].tobytes()
        return shown[0] if shown and max(shown) - min(shown) < _CONTRAST else None
