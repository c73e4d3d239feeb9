"""Reads Markdown, with the additions of GitHub, MkDocs, Docusaurus and Notion."""

import re
from collections.abc import Sequence
from functools import cache
from html import escape
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, html_block
from markdown_it.rules_block.table import escapedSplit
from markdown_it.token import Token
from mdit_py_plugins.admon import admon_plugin
from mdit_py_plugins.deflist import deflist_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.footnote import footnote_plugin

from raybias.corpus.reading.prose.blocks import Block, ProseFile
from raybias.corpus.reading.prose.html import BLOCK_TAGS, from_html
from raybias.errors import InputError

_MOST_NESTING = 200  # a list and its item are two levels
_FRONT_MATTER = re.compile(r"(---|\+\+\+) *\n(?=(?:#.*\n|\n)*+[\w-]+ ?[:=])(?s:.*?)\n\1 *(?:\n|\Z)")
_TAG = re.compile(r"<(/?)([A-Za-z][\w-]*)[^<>]*>")
_NEED_NO_END = {*BLOCK_TAGS, "br", "img", "wbr", "input", "source", "col", "thead", "tbody"} - {"pre", "textarea"}
_NEED_AN_END = {
    *("a", "abbr", "b", "cite", "code", "del", "em", "font", "i", "ins", "kbd", "mark", "q", "s", "samp", "small"),
    *("span", "strike", "strong", "sub", "sup", "tt", "u", "var", "picture", "video", "colgroup", "tfoot", "nav"),
    *("pre", "script", "style", "svg", "iframe", "button"),
}
_FENCE_OF_A_BOX = re.compile(r"(?m)^ {0,3}(?::{3,}|/{3}(?= |$)) *(?:\{?[\w-]+\}?)?[ |\[]*(.*?)\]?$")
_TAB = re.compile(r'(?m)^( *)===\+? (".*")$')
_NOT_SHOWN = re.compile(r"^\[![A-Za-z]+\][+-]?|^\[(?:TOC|\[_TOC_\])\]$|\{:? ?[#.][\w-]+[^{}]*\}$")
_WIKI_LINK = re.compile(r"\[\[(?:[^\[\]|]+\|)?([^\W\d][^\[\]|]*)\]\]")


def markdown_blocks(file: ProseFile) -> list[Block]:
    text = file.text()
    if front := _FRONT_MATTER.match(text):
        file.leave_out("in comments and metadata", front[0])
        text = "\n" * front[0].count("\n") + text[front.end() :]
    markdown = _parser()
    tokens = markdown.parse(_TAB.sub(r"\1!!! tab \2", text))
    _keep_extra_cells(tokens, text.split("\n"))
    for token in tokens:
        if token.map:
            token.attrSet("data-place", f":{token.map[0] + 1}")
            if token.level >= _MOST_NESTING - 1:  # the parser passes over the rest of the file
                raise InputError(f"{file.path}:{token.map[0] + 1}: lists or quotations are nested too deeply")
        if token.type == "html_block":
            if token.content.startswith("<aside>"):  # Notion's callout, which holds Markdown
                token.content = "<aside>" + markdown.render(token.content.removeprefix("<aside>"))
            token.content = _with_real_tags([token.content], _NEED_NO_END)[0]
        _mend_inline(token.children or [])
    return from_html(markdown.renderer.render(tokens, markdown.options, {}), file, ":1")


def _keep_extra_cells(tokens: list[Token], lines: list[str]) -> None:
    """A bar within a cell makes more cells than the header has, and the parser drops those."""
    cells: list[Token] = []
    for token in tokens:
        cells += [token] * (token.type == "inline")
        if token.type == "tr_open":
            cells, line = [], lines[token.map[0] if token.map else 0]
        elif token.type == "tr_close" and (extra := escapedSplit(line.strip(" >").strip("|"))[len(cells) :]):
            cells[-1].children = [*(cells[-1].children or ()), Token("text", "", 0, content=" |" + "|".join(extra))]


def _mend_inline(tokens: Sequence[Token]) -> None:
    tags = [token for token in tokens if token.type == "html_inline"]
    known = {"br", "img", "wbr", "input"} | (
        {"p", "div", "ul", "ol", "li", "summary", "details"} if tags[1:] else set()
    )
    for token, html in zip(tags, _with_real_tags([token.content for token in tags], known), strict=True):
        token.content = html
    for token in tokens:
        if token.type == "text":
            token.content = _WIKI_LINK.sub(r"\1", _NOT_SHOWN.sub("", token.content))


def _with_real_tags(pieces: list[str], need_no_end: set[str]) -> list[str]:
    """Any other tag is text, as in "List<String>" or "the <del> element"."""
    found = {(tag[1], tag[2].lower()) for piece in pieces for tag in _TAG.finditer(piece)}
    real = need_no_end | {name for end, name in found if end and name in _NEED_AN_END | BLOCK_TAGS}

    def shown(tag: re.Match[str]) -> str:
        return tag[0] if tag[2].lower() in real or tag[0].endswith("/>") else escape(tag[0])

    return [escape(piece) if piece.startswith("<?") else _TAG.sub(shown, piece) for piece in pieces]


def _closed_html_block(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """By CommonMark, a line that opens <script> or a comment takes in the rest of the file if nothing closes it."""
    start = state.bMarks[line] + state.tShift[line]
    if opening := re.match(r"<(!--|/?[A-Za-z][\w-]*)", state.src[start : start + 40]):
        name = opening[1].lower()
        if name in ("!--", "pre", "script", "style"):
            closing = "-->" if name == "!--" else f"</{opening[1]}>"
            if closing not in state.env:
                state.env[closing] = state.src.rfind(closing)
            return state.env[closing] > start and html_block(state, line, end, silent)
        return name.lstrip("/") in _NEED_NO_END | _NEED_AN_END and html_block(state, line, end, silent)
    return False


def _box_fence(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """The lines around a box, `:::tip Title` and `:::`. Only the title is text."""
    fence = _FENCE_OF_A_BOX.match(state.src, state.bMarks[line], state.eMarks[line])
    if fence and not silent:
        state.push("html_block", "", 0).content = f"<p>{escape(fence[1])}</p>"
        state.line = line + 1
    return bool(fence)


def _formula(self: Any, tokens: Sequence[Token], number: int, options: Any, env: Any) -> str:
    token = tokens[number]
    return f"<pre>{escape(token.content)}</pre>" if token.block else f"${escape(token.content)}$"


@cache
def _parser() -> MarkdownIt:
    markdown = MarkdownIt("commonmark", {"maxNesting": _MOST_NESTING}).enable(["table", "strikethrough"])
    markdown.use(admon_plugin).use(deflist_plugin).use(
        footnote_plugin, inline=False, move_to_end=False, always_match_refs=True
    )
    markdown.use(dollarmath_plugin, allow_space=False, allow_digits=False, allow_labels=False)
    interrupts: Any = {"alt": ["paragraph", "reference", "blockquote"]}
    markdown.block.ruler.at("html_block", _closed_html_block, interrupts)
    markdown.block.ruler.before("fence", "box_fence", _box_fence, interrupts)
    for name in ("math_inline", "math_block"):
        markdown.add_render_rule(name, _formula)
    markdown.add_render_rule("footnote_ref", lambda *_: '<sup class="footnote-ref">*</sup>')
    markdown.add_render_rule("footnote_reference_open", lambda *_: '<div class="footnote">')
    markdown.add_render_rule("footnote_reference_close", lambda *_: "</div>")
    return markdown
