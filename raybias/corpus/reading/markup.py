"""Reads HTML, Markdown and Word files as their reader sees them."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from raybias.corpus.reading.blocks import Block
from raybias.corpus.text_files import open_archive, read_text, reading
from raybias.errors import InputError

_UNSEEN = {"title", "script", "style", "template", "noscript", "nav", "svg", "select", "del", "s", "strike"}
# In Markdown any other tag within a line is text, as in "List<String>".
_INLINE = re.compile(r"<!--|</?(a|abbr|b|br|code|del|em|font|i|img|ins|kbd|mark|s|small|span|strong|sub|sup|u)[\s/>]")
_BLOCKS = {"p", "div", "li", "dt", "dd", "tr", "pre", "blockquote", "caption", "figcaption", "hr", "ul", "ol", "dl"}
_BLOCKS |= {"table", "section", "article", "header", "footer", "aside", "main", "address", "details", "summary"}
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_FRONT_MATTER = re.compile(r"(---|\+\+\+)\n(?=(?:#.*\n)*+[\w-]+ ?[:=])(?s:.*?)\n\1\n")
_WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_CELLS = " | "


def html_blocks(path: Path) -> list[Block]:
    return _from_html(path, read_text(path))


def markdown_blocks(path: Path) -> list[Block]:
    from markdown_it import MarkdownIt

    text = read_text(path)
    if front := _FRONT_MATTER.match(text):
        text = "\n" * front[0].count("\n") + text[front.end() :]
    markdown = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    tokens = markdown.parse(text)
    for token in tokens:
        if token.map:
            token.attrSet("data-line", token.map[0] + 1)
        for child in token.children or ():
            if child.type == "html_inline" and not _INLINE.match(child.content.lower()):
                child.type = "text"
    return _from_html(path, markdown.renderer.render(tokens, markdown.options, {}))


def docx_blocks(path: Path) -> list[Block]:
    import docx

    with reading(path, "a Word document"):
        document = docx.Document(open_archive(path))
        levels = {style.style_id: _style_level(style) for style in document.styles if style.type == 1}
        found = enumerate(_word_blocks(document.element.body, levels), start=1)
        return [Block(f", paragraph {number}", text, level) for number, (text, level) in found]


def _from_html(path: Path, text: str) -> list[Block]:
    from lxml import etree

    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    with reading(path, "HTML"):
        # The parser drops what follows an early end of the page, and old pages nest thousands of open fonts.
        root = etree.fromstring(re.sub(r"(?i)</(html|body)>|</?font\b[^<>\n]*>", "", text).encode(), parser)
    if fatal := next(iter(parser.error_log.filter_from_fatals()), None):
        raise InputError(f"{path}:{fatal.line}: cannot be read to its end: {fatal.message.strip()}")
    rendered = 'data-line="' in text
    blocks: list[Block] = []
    pieces: list[str] = []
    line, level, cells = "1", 0, 0  # `cells`: how many table cells are open

    def close() -> None:
        blocks.append(Block(f":{line}", "".join(pieces).rstrip().removesuffix(_CELLS.rstrip()), level))
        pieces.clear()

    walk = etree.iterwalk(root, events=("start", "end")) if root is not None else ()
    for event, element in walk:
        tag, opens = element.tag, event == "start"
        if tag in _UNSEEN:
            if opens:
                walk.skip_subtree()  # type: ignore[union-attr]
            else:
                pieces.append(element.tail or "")
            continue
        if tag in ("td", "th"):
            cells += 1 if opens else -1
            pieces.append("" if opens else _CELLS)
        elif tag == "sup" and opens and re.fullmatch(r"[-\u2212]?\d+", element.text or ""):
            pieces.append("^")
        elif tag in ("br", "p", "div") and (cells or level):
            pieces.append("\n")
        elif tag == "br" or tag in _BLOCKS or tag in _HEADINGS:
            close()
            if tag in _HEADINGS:
                level = _HEADINGS[tag] * opens
            line = element.get("data-line") or (line if rendered else element.sourceline) if opens else line
        pieces.append((element.text if opens else element.tail) or "")
    close()
    return blocks


def _style_level(style: Any) -> int:
    while style is not None:
        if named := re.fullmatch(r"title|heading (\d)", (style.name or "").lower()):
            return 1 + int(named[1] or 0)
        style = style.base_style
    return 0


def _word_blocks(parent: Any, levels: dict[str, int]) -> Iterator[tuple[str, int]]:
    """From the XML, since python-docx leaves out tracked insertions and content controls."""
    for element in parent:
        if element.tag == f"{_WORD}p":
            yield _word_text(element), levels.get(element.style, 0)
        elif element.tag == f"{_WORD}tr":
            yield _CELLS.join(_word_text(cell).strip() for cell in element if not cell.tag.endswith(("Pr", "PrEx"))), 0
        else:
            yield from _word_blocks(element, levels)


def _word_text(element: Any) -> str:
    name = element.tag.rpartition("}")[2] if isinstance(element.tag, str) else "del"
    if name in ("del", "moveFrom", "Fallback", "pPr"):
        return ""
    own = {"tab": " ", "br": "\n", "cr": "\n", "p": "\n", "noBreakHyphen": "-"}.get(name, "")
    return (element.text or "") if name == "t" else own + "".join(map(_word_text, element))
