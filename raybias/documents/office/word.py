"""Reads a Word document with mammoth, after writing into it what mammoth would pass over."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import docx
import mammoth
from docx.oxml import OxmlElement
from lxml import etree

from raybias.documents.blocks import MONOSPACED, Block, ProseFile, Reason
from raybias.documents.colours import BLACK, WHITE, blend_in, from_hex, unseen
from raybias.documents.equations import OMML, office_equation
from raybias.documents.html.structure import HEADINGS, from_html
from raybias.documents.numbering import numeral, numeral_style
from raybias.documents.table_rows import with_typed_tables
from raybias.io.text_files import open_archive

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_ALTERNATIVE = "{http://schemas.openxmlformats.org/markup-compatibility/2006}"
_STYLE_MAP = "\n".join(
    [
        *(f"p.as-{tag} => {tag}:fresh" for tag in HEADINGS),
        "p.as-numbered => p.numbered:fresh",
        "p.as-code => pre:separator('\\n')",
        "p.as-contents => nav:fresh",
    ]
)
_OTHER_PARTS: dict[str, Reason] = {
    "header": "in running heads and page numbers",
    "footer": "in running heads and page numbers",
    "comments": "in comments and metadata",
    "chart": "in charts and diagrams",
    "diagramData": "in charts and diagrams",
}
_BOXES = str.maketrans("\U0001f5f9\U0001f5f7\U0001f78e\U0001f78f", "\u2611\u2612\u2610\u2610")  # those of Wingdings
_MARKERS = {"black": "000000", "white": "FFFFFF", "yellow": "FFFF00", "green": "00FF00", "cyan": "00FFFF"}
_MARKERS |= {"magenta": "FF00FF", "blue": "0000FF", "red": "FF0000"}
_TINY = ("0", "1", "2")  # half points
_WRAPPERS = ("fldSimple", "dir", "bdo", "customXml", "ruby", "rubyBase")  # mammoth 1.13 drops them with their text
_UNSEEN: dict[str, Reason] = {"vanish": "hidden", "strike": "struck or deleted", "dstrike": "struck or deleted"}


def word_blocks(file: ProseFile) -> Iterator[Block]:
    document = docx.Document(open_archive(file.path))
    body, definitions = document.element.body, {}
    for relation in document.part.rels.values():
        kind = relation.reltype.rpartition("/")[2]
        if kind in ("styles", "numbering"):
            definitions[kind] = etree.fromstring(relation.target_part.blob)
        elif kind in _OTHER_PARTS and not relation.is_external:
            part = etree.fromstring(relation.target_part.blob)
            file.leave_out(_OTHER_PARTS[kind], " ".join(part.itertext("{*}v")) + _text(part))
        elif kind == "aFChunk":
            file.note(f"{file.path}: holds another file, which is not read; saving it in Word merges the two")
    styles = _Styles(definitions.get("styles", ()))
    body.append(OxmlElement("w:p"))  # takes the text of a last paragraph whose end is deleted
    _blank_what_blends_in(document, styles, file)
    _free_text_boxes(body)
    _remove_unseen(body, styles, file)
    _type_out_breaks_and_symbols(body)
    for equation in [*body.iter(f"{OMML}oMath")]:
        run = _run(office_equation(equation))
        if (display := equation.getparent()).tag == f"{OMML}oMathPara":
            run.add_br()
            display.addprevious(run)
        else:
            equation.addprevious(run)
    etree.strip_elements(body, f"{OMML}oMath")
    etree.strip_tags(body, *(f"{_W}{name}" for name in _WRAPPERS))
    _mark_paragraphs(body, styles, _Lists(definitions.get("numbering", ())))
    for row in [*body.iter(f"{_W}tr")]:  # one that starts further right must still stand under its headers
        for _ in range(min(int(_value(row, "trPr/gridBefore") or 0), 63)):
            row.trPr.addnext(OxmlElement("w:tc"))
        for before, cell in reversed([*pairwise(row.tc_lst)]):
            if _value(cell, "tcPr/hMerge") in ("on", "continue"):  # the older way to merge, which mammoth ignores
                before.grid_span += cell.grid_span
                before.extend(cell.p_lst)
                row.remove(cell)
    for table in body.iter(f"{_W}tbl"):
        shaded = [*map(_is_shaded, rows := table.findall(f"{_W}tr"))]
        if rows and (styles.show_a_header(table) or (shaded[0] and not any(shaded[1:3]))):
            rows[0].get_or_add_trPr().append(OxmlElement("w:tblHeader"))
    document.save(prepared := io.BytesIO())
    page = mammoth.convert_to_html(
        prepared,
        style_map=_STYLE_MAP,
        include_default_style_map=False,
        include_embedded_style_map=False,
        convert_image=lambda image: [],
    )
    blocks = enumerate(from_html(page.value.translate(_BOXES), file), start=1)
    return with_typed_tables(replace(block, place=f", paragraph {number}") for number, block in blocks)


class _Styles:
    def __init__(self, styles: Any) -> None:
        self._by_id = {style.get(f"{_W}styleId"): style for style in styles}

    def of(self, element: Any, reference: str) -> Iterator[Any]:
        """An element's style, and then those that it is based on."""
        name, seen = _value(element, reference), set()
        while name and name not in seen and name in self._by_id:
            seen.add(name)
            yield self._by_id[name]
            name = _value(self._by_id[name], "basedOn")

    def around(self, run: Any) -> list[Any]:
        """All that can format a run, from the nearest."""
        paragraph = next(run.iterancestors(f"{_W}p"), run)
        return [run, *self.of(run, "rPr/rStyle"), paragraph, *self.of(paragraph, "pPr/pStyle")]

    def show_a_header(self, table: Any) -> bool:
        look = table[0].find(f"{_W}tblLook")
        wanted = look is not None and (_is_on(look.get(f"{_W}firstRow")) or int(look.get(f"{_W}val", "0"), 16) & 0x20)
        formats = (style.find(f"{_W}tblStylePr[@{_W}type='firstRow']") for style in self.of(table, "tblPr/tblStyle"))
        return bool(wanted) and any(found is not None for found in formats)


class _Lists:
    """Counts as Word does: a list goes on after an interruption, and an item restarts the levels below it."""

    def __init__(self, numbering: Any) -> None:
        self._lists = {one.get(f"{_W}numId"): one for one in numbering if one.tag == f"{_W}num"}
        self._shapes = {one.get(f"{_W}abstractNumId"): one for one in numbering if one.tag == f"{_W}abstractNum"}
        self._linked = {_value(shape, "styleLink"): shape for shape in self._shapes.values()}
        self._counts: dict[Any, dict[int, int]] = {}
        self._begun: set[tuple[Any, int]] = set()

    def next_number(self, list_id: str | None, depth: int) -> str:
        own = self._lists.get(list_id)
        if own is None or (shape := self._shapes.get(_value(own, "abstractNumId"))) is None:
            return ""
        shape = self._linked.get(_value(shape, "numStyleLink") or "", shape)
        levels = {int(level.get(f"{_W}ilvl", 0)): level for part in (shape, own) for level in part.iter(f"{_W}lvl")}
        if depth not in levels:
            return ""
        counts = self._counts[shape] = {n: count for n, count in self._counts.get(shape, {}).items() if n <= depth}
        restart = _value(own, f"lvlOverride[@w:ilvl='{depth}']/startOverride")
        if restart and (own, depth) not in self._begun:
            counts[depth] = int(restart) - 1
        self._begun.add((own, depth))
        for n in range(depth + 1):
            counts.setdefault(n, int((n in levels and _value(levels[n], "start")) or 1) - (n == depth))
        counts[depth] += 1

        def shown(field: re.Match[str]) -> str:
            n, legal = int(field[1]) - 1, _value(levels[depth], "isLgl")
            style = _value(levels[n], "numFmt") if n in levels and not legal else None
            return numeral(counts.get(n, 1), numeral_style(style or ""))

        is_bullet = _value(levels[depth], "numFmt") == "bullet"
        return "" if is_bullet else re.sub(r"%(\d)", shown, _value(levels[depth], "lvlText") or "")


def _free_text_boxes(body: Any) -> None:
    """Moves each box's paragraphs behind the one that anchors it. Word stores a box twice, for older versions."""
    for fallback in [*body.iter(f"{_ALTERNATIVE}Fallback")]:
        if fallback.getparent().find(f"{_ALTERNATIVE}Choice//{_W}txbxContent") is not None:
            fallback.clear()
    for box in reversed([*body.iter(f"{_W}txbxContent")]):
        anchor = next(box.iterancestors(f"{_W}p"))
        if next(box.iterancestors(f"{_W}del", f"{_W}moveFrom"), None) is None:
            for child in reversed(box):
                anchor.addnext(child)


def _blank_what_blends_in(document: Any, styles: _Styles, file: ProseFile) -> None:
    """A shape, or a table's style, may put any colour behind the text."""
    is_bare = not document.element.xpath("w:background | .//wp:anchor[@behindDoc='1']")
    for run in document.element.body.iter(f"{_W}r"):
        sources = styles.around(run)
        marker, colour, size = (_first(sources, f"rPr/{name}") for name in ("highlight", "color", "sz"))
        has_no_fill = run.find("*/{*}textFill/{*}noFill") is not None and run.find("*/{*}textOutline") is None
        is_void = size in _TINY or has_no_fill
        if not (marker or colour or is_void):
            continue
        holders = [*run.iterancestors(f"{_W}tc", f"{_W}tbl", f"{_W}txbxContent")]
        settings = [part for one in sources for part in one.iterchildren(f"{_W}rPr", f"{_W}pPr")]
        shades = (part.find(f"{_W}shd") for part in (*settings, *(holder[0] for holder in holders)))
        fills = [fill for shade in shades if shade is not None and (fill := _fill(shade)) != "auto"]
        is_styled = any(one.tag == f"{_W}txbxContent" or styles.show_a_header(one) for one in holders)
        paper = from_hex(fills[0]) if fills else WHITE if is_bare and not is_styled else None
        if marker not in (None, "none"):
            paper = from_hex(_MARKERS.get(marker or ""))
        # Word turns text of no stated colour white on dark shading, but not under a marker.
        ink = from_hex(colour) or (BLACK if marker == "black" else None)
        if blend_in(ink, paper) or is_void:
            for text in run.findall(f"{_W}t"):
                text.text = unseen(text.text or "", paper, file)


def _fill(shade: Any) -> str:
    """A solid pattern covers the fill with its own colour."""
    return str(shade.get(f"{_W}color" if shade.get(f"{_W}val") == "solid" else f"{_W}fill"))


def _remove_unseen(body: Any, styles: _Styles, file: ProseFile) -> None:
    file.leave_out("in footnotes and their marks", " ".join(map(_text, body.iter(f"{_W}rt"))))  # reading aids
    for prompt in body.xpath(".//w:sdt[w:sdtPr/w:showingPlcHdr]//w:t"):  # "Click here to enter text."
        prompt.text = unseen(prompt.text or "", None, file)
    for change in [*body.iter(f"{_W}del", f"{_W}moveFrom")]:
        deleted = change.getparent().getparent() if change.getparent().tag == f"{_W}trPr" else change
        file.leave_out("struck or deleted", _text(deleted))
        for text in deleted.iter("{*}t", "{*}delText"):
            text.text = ""
    for run in [*body.iter(f"{_W}r", f"{OMML}r")]:
        sources = styles.around(run)
        if reason := next((why for name, why in _UNSEEN.items() if _is_on(_first(sources, f"rPr/{name}"))), None):
            file.leave_out(reason, _text(run))
            run[:] = run.findall(f"{_W}fldChar")
        elif run.tag == f"{_W}r" and (raised := _first(sources, "rPr/vertAlign") or _raised_by_hand(run)):
            run.get_or_add_rPr().insert(0, OxmlElement("w:vertAlign", {f"{_W}val": raised}))


def _raised_by_hand(run: Any) -> str:
    """A few characters that are set two points or more above the line."""
    half_points = _value(run, "rPr/position") or ""
    is_raised = half_points.isdecimal() and int(half_points) >= 4 and len(_text(run)) < 5
    return "superscript" if is_raised and run.getparent().find(f"{_W}r") is not run else ""


def _type_out_breaks_and_symbols(body: Any) -> None:
    """mammoth 1.13 joins the words around these breaks, and reads the Symbol font's µ as the m that stands for it."""
    for gap in body.iter(f"{_W}br", f"{_W}cr", f"{_W}ptab"):
        gap.tag = f"{_W}tab" if gap.tag == f"{_W}ptab" else f"{_W}br"
        gap.attrib.clear()
    for text in body.xpath(".//w:r[w:rPr/w:rFonts[@w:ascii = 'Symbol' or starts-with(@w:ascii, 'Wingdings')]]/w:t"):
        font = text.getparent().rPr.rFonts.ascii
        if all(" " <= letter <= "\xfe" or "\uf020" <= letter <= "\uf0fe" for letter in text.text or ""):
            for letter in text.text or "":
                text.addprevious(OxmlElement("w:sym", {f"{_W}font": font, f"{_W}char": f"{ord(letter) % 256:X}"}))
            text.text = ""
    for menu in body.xpath(".//w:ffData/w:ddList[w:listEntry]"):  # nor does it read a form's choice
        choice = menu.findall(f"{_W}listEntry")[int(_value(menu, "result") or _value(menu, "default") or 0)]
        next(menu.iterancestors(f"{_W}r")).addprevious(_run(choice.get(f"{_W}val")))


def _is_shaded(row: Any) -> bool:
    fills = [cell.find(f"{_W}tcPr/{_W}shd") for cell in row.findall(f"{_W}tc")]
    return all(fill is not None and fill.get(f"{_W}fill", "auto").lower() not in ("auto", "ffffff") for fill in fills)


def _mark_paragraphs(body: Any, styles: _Styles, lists: _Lists) -> None:
    """Types out each item's number, and gives each paragraph the style that `_STYLE_MAP` has for its kind."""
    for paragraph in [*body.iter(f"{_W}p")]:
        sources = [paragraph, *styles.of(paragraph, "pPr/pStyle")]
        names = "\n".join(_value(style, "name") or "" for style in sources[1:]).lower()
        number = ""
        if _value(paragraph, "pPr/rPr/del") is None:
            number = lists.next_number(_first(sources, "pPr/numPr/numId"), int(_first(sources, "pPr/numPr/ilvl") or 0))
        outline = int(_first(sources, "pPr/outlineLvl") or 9)
        if re.match(r"toc |table of figures", names):
            kind = "contents"
        elif heading := re.search(r"(?m)^(?:title|heading ([1-9]))$", names):
            kind = f"h{1 + int(heading[1] or 0)}"
        elif re.match(r".*(\bcode\b|preformatted|verbatim)", names) or _is_monospaced(paragraph):
            kind = "code"
        else:
            kind = f"h{outline + 2}" if outline < 9 else "numbered" if number else "paragraph"
        paragraph.style = f"as-{kind}"
        if number and _text(paragraph).strip():
            paragraph.pPr.addnext(_run(f"{number} "))


def _is_monospaced(paragraph: Any) -> bool:
    """And no sentence, since whole letters are typed in Courier too."""
    fonts = [run.find(f"{_W}rPr/{_W}rFonts") for run in paragraph.findall(f"{_W}r")]
    names = ["" if font is None else font.get(f"{_W}ascii", "") for font in fonts]
    typed = bool(names) and all(map(MONOSPACED.search, names))
    return typed and not _text(paragraph).rstrip().endswith(".")


def _run(text: str) -> Any:
    run = OxmlElement("w:r")
    run.add_t(text)
    return run


def _text(element: Any) -> str:
    parts = element.iter("{*}t", "{*}delText", "{*}p", "{*}tab", "{*}br")
    return "".join(part.text or "" if part.tag.endswith(("}t", "}delText")) else " " for part in parts)


def _value(element: Any, path: str) -> str | None:
    """A property's value. One that is present without a value is on."""
    found = element.find("w:" + path.replace("/", "/w:"), {"w": _W[1:-1]})
    return None if found is None else found.get(f"{_W}val", "on")


def _first(sources: list[Any], path: str) -> str | None:
    return next((value for source in sources if (value := _value(source, path)) is not None), None)


def _is_on(value: str | None) -> bool:
    return value in ("1", "true", "on")
