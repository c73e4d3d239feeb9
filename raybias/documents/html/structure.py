"""Reads HTML into blocks. Markdown, reStructuredText, Word, PowerPoint and EPUB come this way too."""

import re
from collections.abc import Iterator
from typing import Any

import regex
from lxml import etree
from w3lib.encoding import html_body_declared_encoding

from raybias.documents.blocks import LEVEL, LOWERED, RAISED, Block, Kind, ProseFile
from raybias.documents.equations import web_equation
from raybias.documents.html.body import keep_body
from raybias.documents.numbering import numeral, numeral_style
from raybias.documents.table_rows import Cell, row_blocks
from raybias.errors import InputError
from raybias.io.text_files import decoded, read_bytes

HEADINGS = {f"h{level}": level for level in range(1, 11)}  # Word has a title and nine levels below it
BLOCK_TAGS = {
    *("p", "div", "li", "dt", "dd", "pre", "blockquote", "caption", "figure", "figcaption", "hr", "ul", "ol", "dl"),
    *("table", "tr", "td", "th", "section", "article", "header", "footer", "aside", "main", "address", "details"),
    *("summary", "center", "form", "fieldset", "legend", "textarea", *HEADINGS),
}
_SCRIPTS = {"sup": RAISED, "sub": LOWERED}
_BREAK = "\u2028"
_BREAK_BEFORE_A_SENTENCE = regex.compile(rf"{_BREAK}(?!\s*+\p{{Ll}})")
# The parser drops what follows an early end of the page, and old pages nest thousands of open fonts.
_IGNORED_TAGS = re.compile(r"(?i)</(html|body)>|<(title|script)\b[^<>]*/>")
_FONT = re.compile(r"(?i)<font\b(?![^<>]*style)[^<>]*>")
_MOST_COLUMNS = 1000  # as in browsers


def html_blocks(file: ProseFile) -> list[Block]:
    return from_html(page_text(read_bytes(file.path), str(file.path), file.encoding), file)


def page_text(data: bytes, name: str, encoding: str | None) -> str:
    declared = html_body_declared_encoding(data)
    # A declaration that can be read as ASCII is not in UTF-16, whatever it says.
    return decoded(data, name, encoding, "utf-8" if declared and declared.startswith("utf-16") else declared)


def from_html(page: str, file: ProseFile, place: str | None = None, css: str = "") -> list[Block]:
    """A block's place is its element's `data-place`, else the one before it, else `place`. None: its line."""
    page = _FONT.sub("", page) if len(_FONT.findall(page)) > 200 + page.lower().count("</font") else page
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    root = etree.fromstring(b"<html>" + _IGNORED_TAGS.sub("", page).encode(), parser)
    if fatal := next(iter(parser.error_log.filter_from_fatals()), None):
        raise InputError(f"{file.path}{place or f':{fatal.line}'}: cannot be read to its end: {fatal.message.strip()}")
    keep_body(root, file, css)
    for element in root.iter(*BLOCK_TAGS):
        marked = element[0] if element.tag == "pre" and len(element) else element  # as Markdown's fences are
        place = place and marked.get("data-place", place)
        element.set("data-place", place or f":{element.sourceline}")
    return list(_blocks(root, root.xpath("string((//@data-place)[1])") or place or ":1"))


def _blocks(root: Any, place: str) -> Iterator[Block]:
    pieces: list[str] = []
    whole: Any = None  # the open heading or code, within which no other block begins
    number = ""  # of a list's item, until its first text comes
    numbers: dict[Any, str] = {}
    kind: Kind = "paragraph"
    bold, is_plain = 0, False  # how many bold elements are open, and whether some of the pieces are in none

    def close() -> Iterator[Block]:
        nonlocal number, is_plain
        text = "".join(pieces)
        pieces.clear()
        for part in [text.replace(_BREAK, "\n")] if whole is not None else _BREAK_BEFORE_A_SENTENCE.split(text):
            if part.strip():
                own = "numbered" if number and kind == "paragraph" else kind
                part = f"{number} {part}" if number and kind != "code" else part
                level = HEADINGS[whole.tag] if kind == "heading" else 0
                yield Block(place, part.replace(_BREAK, "\n"), own, level, not is_plain and any(map(str.isalpha, part)))
                number = ""
        is_plain = False

    walk = etree.iterwalk(root, events=("start", "end"))
    for event, element in walk:
        tag, opens = element.tag, event == "start"
        text = (element.text if opens else element.tail if element is not root else "") or ""
        if tag in _SCRIPTS:
            pieces.append(_SCRIPTS[tag] if opens else LEVEL)
        elif tag in ("b", "strong"):
            bold += 1 if opens else -1
        elif tag == "br":
            pieces.append(_BREAK * opens)
        elif opens and tag in ("math", "m:math", "mml:math"):
            text = web_equation(element)
            walk.skip_subtree()
        elif opens and tag == "img" and {"math", "emoji"} & set(element.get("class", "").split()):
            text = element.get("alt", "")
        elif tag in BLOCK_TAGS and whole is not None and element is not whole:
            pieces.append("\n" * (not opens))
        elif tag in BLOCK_TAGS:
            yield from close()
            whole = element if opens and (tag == "pre" or tag in HEADINGS) else None
            kind = "paragraph" if whole is None else "code" if tag == "pre" else "heading"
            if tag == "li" and not opens:
                number = ""
            elif opens:
                place, number = element.get("data-place", place), numbers.pop(element, number)
                kind = "numbered" if element.get("class") == "numbered" and whole is None else kind
            if opens and tag == "ol":
                numbers |= _item_numbers(element)
            elif opens and tag == "table" and _holds_data(element):
                yield from _table(element, place)
                walk.skip_subtree()
                text = ""
        pieces.append(text)
        is_plain = is_plain or (not bold and any(map(str.isalpha, text)))
    yield from close()


def _item_numbers(items: Any) -> dict[Any, str]:
    own, step = items.findall("li"), -1 if "reversed" in items.attrib else 1
    number = _integer(items, "start", 1 if step == 1 else len(own))
    style = items.get("type") or numeral_style(items.get("style", "").partition("list-style")[2].partition(";")[0])
    numbers = {}
    for item in own:
        number = _integer(item, "value", number)
        numbers[item] = f"{numeral(number, style)}."
        number += step
    return numbers


def _holds_data(table: Any) -> bool:
    """Pages are laid out with tables too, and those are read as running text."""
    rows = table.xpath("tr | */tr")
    if table.get("role") == "presentation" or not any(len(row) > 1 for row in rows):
        return False
    if not table.xpath("tr/th | */tr/th | thead"):
        inside = table.xpath(".//table | .//pre | .//h1 | .//h2 | .//h3")
        return not inside and (len(rows) > 1 or all(len("".join(cell.itertext())) < 80 for cell in rows[0]))
    return True


def _table(table: Any, place: str) -> Iterator[Block]:
    rows = sorted(table.xpath("tr | */tr"), key=lambda row: row.getparent().tag == "tfoot")
    grid: list[dict[int, Cell]] = [{} for _ in rows]
    for number, row in enumerate(rows):
        column = 0
        for element in row.xpath("td | th"):
            text = " ".join(" ".join(block.text for block in _blocks(element, place)).split())
            bold = not element.xpath(".//text()[normalize-space()][not(ancestor::b or ancestor::strong)]")
            cell = Cell(text, element.tag == "th" or row.getparent().tag == "thead", bold and bool(text))
            while column in grid[number]:
                column += 1
            covered = range(column, column + min(max(1, _integer(element, "colspan", 1)), _MOST_COLUMNS))
            for below in grid[number : number + (abs(_integer(element, "rowspan", 1)) or len(rows))]:
                below.update(dict.fromkeys(covered, cell))
            element.clear(keep_tail=True)
    table.tag = "div"  # what is left is its caption, and text that stands outside any cell
    yield from _blocks(table, place)
    cells = [[row.get(n) or Cell("") for n in range(max(row, default=-1) + 1)] for row in grid]
    yield from row_blocks(cells, [row.get("data-place", place) for row in rows])


def _integer(element: Any, attribute: str, default: int) -> int:
    found = re.match(r"\s*-?\d{1,9}", element.get(attribute, ""))
    return int(found[0]) if found else default
