"""What the places and colours of a slide's shapes say: in which order they are read, and which text is not seen."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from lxml import etree
from pptx.opc.constants import RELATIONSHIP_TYPE

from raybias.documents.blocks import ProseFile
from raybias.documents.colours import Colour, blend_in, from_hex, unseen

_PAINTED = "self::p:pic | self::p:grpSp | p:style | p:spPr/*[contains(local-name(), 'Fill')][not(self::a:noFill)]"
_ACROSS, _DOWN = ("left", "width"), ("top", "height")


def in_reading_order(shapes: list[Any]) -> Iterator[Any]:
    """Row by row from the top, but column by column below a row of headings."""
    rows = _cut(shapes, _DOWN)
    while rows:
        row = rows.pop(0)
        width = len(_cut(row, _ACROSS))
        if width > 1 and rows and _are_headings(row, rows[0]):
            while rows and len(_cut(row + rows[0], _ACROSS)) >= width:
                row += rows.pop(0)
                if rows[1:] and _are_headings(rows[0], rows[1]):
                    break
        columns = _cut(row, _ACROSS)
        if columns[1:]:
            yield from chain(*map(in_reading_order, columns))
        else:
            yield from sorted(row, key=lambda shape: (shape.top or 0, shape.left or 0))


def _cut(shapes: list[Any], axis: tuple[str, str]) -> list[list[Any]]:
    """At each gap that no shape crosses. Frames are larger than their text, and often overlap a little."""
    parts: list[list[Any]] = []
    reach = 0.0
    for shape in sorted(shapes, key=lambda shape: _span(shape, axis)):
        start, end = _span(shape, axis)
        if not parts or start + 0.15 * (end - start) >= reach:
            parts.append([])
        parts[-1].append(shape)
        reach = max(reach, end - 0.15 * (end - start))
    return parts


def _span(shape: Any, axis: tuple[str, str]) -> tuple[int, int]:
    start, length = (getattr(shape, name) or 0 for name in axis)
    return start, start + length


def _are_headings(row: list[Any], below: list[Any]) -> bool:
    """Labels at the left of their texts are short too, but so is the one under the first."""

    def is_short(shape: Any) -> bool:
        return shape.has_text_frame and len(shape.text.split()) < 8 and "\n" not in shape.text.strip()

    def weight(shape: Any) -> tuple[int, int]:
        runs = shape.element.xpath(".//a:r/a:rPr")
        return max(((int(run.get("sz", 1800)), run.get("b") == "1") for run in runs), default=(1800, False))

    first = min(below, key=lambda shape: shape.left or 0)
    stand_out = min(map(weight, row)) > max(map(weight, below)) or all(shape.is_placeholder for shape in row)
    return len(row) > 1 and all(map(is_short, row)) and (stand_out or not is_short(first))


def blank_unseen(slide: Any, deck: Any, file: ProseFile) -> None:
    """Text beside the slide, of no size, transparent, or in the colour that is known to lie behind it."""
    layout, master = slide.slide_layout, slide.slide_layout.slide_master
    theme = etree.fromstring(master.part.part_related_by(RELATIONSHIP_TYPE.THEME).blob)

    def colour(holder: Any) -> Colour | None:
        own = next(iter(holder), None) if holder is not None else None
        if own is not None and own.tag.endswith("}schemeClr") and not len(own):
            name = master.element.find("{*}clrMap").get(own.get("val"), own.get("val"))
            own = theme.find(f".//{{*}}clrScheme/{{*}}{name}/*")
        is_plain = own is not None and own.tag.endswith(("}srgbClr", "}sysClr")) and not len(own)
        return from_hex(own.get("lastClr", own.get("val"))) if own is not None and is_plain else None

    grounds = [ground for page in (slide, layout, master) for ground in page.element.xpath("p:cSld/p:bg")][:1]
    fills = [fill for ground in grounds for fill in ground.xpath("*[@idx='1001'] | */*[local-name()='solidFill']")]
    drawn = [shape for page in (slide, layout, master) for shape in page.shapes if shape.element.xpath(_PAINTED)]
    for shape in slide.shapes:
        (left, right), (top, bottom) = _span(shape, _ACROSS), _span(shape, _DOWN)
        is_off = min(right, bottom) < 0 or left >= deck.slide_width or top >= deck.slide_height
        paper = colour(shape.element.find("{*}spPr/{*}solidFill"))
        if fills and shape.has_text_frame and not any(_overlap(shape, other) for other in drawn):
            paper = colour(fills[0])
        for run in shape.element.xpath(".//a:r"):
            behind = colour(run.find("*/{*}highlight")) or paper
            is_void = run.xpath("a:rPr[@sz <= 100 or (not(a:ln/a:solidFill) and (a:noFill or .//a:alpha[@val = 0]))]")
            if is_off or is_void or blend_in(colour(run.find("{*}rPr/{*}solidFill")), behind):
                run.text = unseen(run.text, behind, file)


def _overlap(one: Any, other: Any) -> bool:
    spans = ((_span(one, axis), _span(other, axis)) for axis in (_ACROSS, _DOWN))
    return all(a[0] <= b[1] and b[0] <= a[1] for a, b in spans)
