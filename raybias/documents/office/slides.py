"""Reads a PowerPoint file: each slide's title as a heading, then its shapes."""

from collections.abc import Iterator
from html import escape
from typing import Any

import pptx
from lxml import etree
from pptx.enum.shapes import PP_PLACEHOLDER
from pptx.shapes.group import GroupShape

from raybias.documents.blocks import MONOSPACED, Block, ProseFile
from raybias.documents.equations import OMML, office_equation
from raybias.documents.html.structure import from_html
from raybias.documents.numbering import numeral, numeral_style
from raybias.documents.office.slide_layout import blank_unseen, in_reading_order
from raybias.documents.table_rows import with_typed_tables
from raybias.io.text_files import open_archive

_RUNNING = (PP_PLACEHOLDER.HEADER, PP_PLACEHOLDER.FOOTER, PP_PLACEHOLDER.DATE, PP_PLACEHOLDER.SLIDE_NUMBER)
_TITLES = (PP_PLACEHOLDER.TITLE, PP_PLACEHOLDER.CENTER_TITLE, PP_PLACEHOLDER.VERTICAL_TITLE)
_RELATION = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}"


def slide_blocks(file: ProseFile) -> list[Block]:
    blocks: list[Block] = []
    deck = pptx.Presentation(open_archive(file.path))
    for number, slide in enumerate(deck.slides, start=1):
        # python-pptx passes over a shape that is stored in two forms, as one with an equation is.
        for both in slide.element.findall(".//{*}AlternateContent"):
            for shape in both.findall("{*}Choice/{*}sp") + both.findall("{*}Choice/{*}graphicFrame"):
                both.addprevious(shape)
        if slide.has_notes_slide and (notes := slide.notes_slide.notes_text_frame) is not None:
            file.leave_out("in speaker notes", notes.text)
        for shape in slide.placeholders:  # python-pptx looks up an inherited place anew each time, and slowly
            if None not in (place := (shape.left, shape.top, shape.width, shape.height)):
                shape.left, shape.top, shape.width, shape.height = place
        blank_unseen(slide, deck, file)
        hidden = " hidden" * (slide.element.get("show") in ("0", "false"))
        page = f"<div{hidden}>{''.join(_shapes(slide.shapes, file))}</div>"
        blocks += with_typed_tables(from_html(page, file, f", slide {number}"))
    return blocks


def _shapes(shapes: Any, file: ProseFile) -> Iterator[str]:
    def role(shape: Any) -> Any:
        return shape.placeholder_format.type if shape.is_placeholder else None

    filled = [shape for shape in shapes if shape.element.xpath(".//a:t | .//a:graphic | .//*[local-name()='oMath']")]
    apart = [shape for shape in filled if role(shape) in (*_TITLES, *_RUNNING)]
    for shape in (*apart, *in_reading_order([shape for shape in filled if shape not in apart])):
        element = shape.element
        yield "<div hidden>" if element.find("*/{*}cNvPr").get("hidden") in ("1", "true") else "<div>"
        if isinstance(shape, GroupShape):
            yield from _shapes(shape.shapes, file)
        elif role(shape) in _RUNNING:
            file.leave_out("in running heads and page numbers", " ".join(element.itertext("{*}t")))
        elif getattr(shape, "has_table", False):
            yield from _table(shape.table)
        elif (chart := element.find(".//{*}chart")) is not None:
            drawn = etree.fromstring(shape.part.related_part(chart.get(f"{_RELATION}id")).blob)
            file.leave_out("in charts and diagrams", " ".join(drawn.itertext("{*}t", "{*}v")))
        elif (smart_art := element.find(".//{*}relIds")) is not None:
            yield from _paragraphs(etree.fromstring(shape.part.related_part(smart_art.get(f"{_RELATION}dm")).blob))
        elif role(shape) in _TITLES:
            yield f"<h1>{''.join(_paragraphs(element))}</h1>"
        else:
            yield from _paragraphs(element)
        yield "</div>"


def _table(table: Any) -> Iterator[str]:
    yield "<table>"
    for number, row in enumerate(table.rows):
        tag = "th" if table.first_row and not number else "td"
        yield "<tr>"
        for cell in row.cells:
            if not cell.is_spanned:
                text = "".join(_paragraphs(cell.text_frame._element))
                yield f'<{tag} rowspan="{cell.span_height}" colspan="{cell.span_width}">{text}</{tag}>'
        yield "</tr>"
    yield "</table>"


def _paragraphs(element: Any) -> Iterator[str]:
    counts: dict[int, int] = {}  # of the numbered items so far, by level
    for paragraph in element.iterfind(".//{*}p"):
        if not (text := "".join(map(_run, paragraph))):
            continue
        settings, numbered = paragraph.find("{*}pPr"), paragraph.find("{*}pPr/{*}buAutoNum")
        level = 0 if settings is None else int(settings.get("lvl", 0))
        counts = {n: count for n, count in counts.items() if n < level + (numbered is not None)}
        if numbered is None:
            fonts = [run.xpath("string(*/*[local-name()='latin']/@typeface)") for run in paragraph.findall("{*}r")]
            yield f"<pre>{text}</pre>" if fonts and all(map(MONOSPACED.search, fonts)) else f"<div>{text}</div>"
            continue
        counts[level], style = counts.get(level, 0) + 1, numbered.get("type", "")
        number = numeral(int(numbered.get("startAt", 1)) + counts[level] - 1, numeral_style(style))
        yield f'<div class="numbered">{"(" * ("Both" in style)}{number}{")" if "Paren" in style else "."} {text}</div>'


def _run(run: Any) -> str:
    if run.tag.endswith("}br"):
        return "<br>"
    if equations := run.findall(f".//{OMML}oMath"):
        return "<br>".join(escape(office_equation(equation)) for equation in equations)
    text, settings = escape(run.findtext("{*}t") or ""), run.find("{*}rPr")
    if not text or settings is None:
        return text
    raised = float(settings.get("baseline", "0").rstrip("%"))
    struck, bold = settings.get("strike", "noStrike") != "noStrike", settings.get("b") == "1"
    tag = "s" if struck else "sup" if raised > 0 else "sub" if raised < 0 else "b" if bold else "span"
    return f"<{tag}>{text}</{tag}>"
