"""Reads Markdown, with the additions of GitHub, MkDocs, Docusaurus, Obsidian and Notion."""

import re
from collections.abc import Sequence
from functools import cache, partial
from html import escape
from itertools import chain, pairwise
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, fence, html_block
from markdown_it.rules_block.table import escapedSplit
from markdown_it.token import Token
from mdit_py_plugins.admon import admon_plugin
from mdit_py_plugins.deflist import deflist_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.footnote import footnote_plugin

from raybias.documents.blocks import NOTION_PATH, Block, ProseFile
from raybias.documents.dialects import as_shown, is_mdx
from raybias.documents.html.structure import BLOCK_TAGS, from_html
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
# A line that only instructs a site's generator: GitBook's and Hugo's tags, and MyST's labels.
_INSTRUCTION = re.compile(r"(?m) *(?:\{%[^{}]*%\}|\{\{[<%][^{}]*[>%]\}\}|\([\w.-]+\)=) *$")
_FENCED_BOX = re.compile(
    r"\{(?:note|tip|hint|important|attention|caution|warning|danger|error|seealso|admonition|dropdown|tab(?:-item)?"
    r"|version(added|changed))\}(.*)"
)
_STRUCK = re.compile(r"(?<![\w~])~(?=\w)[^~]*(?<=[\w.%])~(?![\w~/])|\{--.*?--\}")
_ROLE = re.compile(r"\{[a-z:]+\}$")  # MyST's, as in {ref}`title <target>`
_TAB = re.compile(r'(?m)^( *)===\+? (".*")$')
_NOT_SHOWN = re.compile(r"^\[![A-Za-z]+\][+-]?|^\[(?:TOC|\[_TOC_\])\]$|\{:? ?[#.][\w-]+[^{}]*\}$")
_WIKI_LINK = re.compile(r"(?<!!)\[\[(?![\d\W]+\]\])(?:[^\[\]|]+\||#)?([^\s\[\]|][^\[\]|]*?)(?:#\^[\w-]+)?\]\]")


def markdown_blocks(file: ProseFile) -> list[Block]:
    text = file.text()
    if front := _FRONT_MATTER.match(text):
        file.leave_out("in comments and metadata", front[0])
        text = "\n" * front[0].count("\n") + text[front.end() :]
    mdx = is_mdx(text, file)
    markdown, text = _parser(mdx), as_shown(text, front[0] if front else "", mdx, file)
    tokens = markdown.parse(_TAB.sub(r"\1!!! tab \2", text))
    _keep_extra_cells(tokens, text.split("\n"))
    blocks = [token for token in tokens if token.type == "html_block"]
    for token in blocks:
        if token.content.startswith("<aside>"):  # Notion's callout, which holds Markdown
            token.content = "<aside>" + markdown.render(token.content.removeprefix("<aside>"))
    for token, html in zip(blocks, _with_real_tags([token.content for token in blocks], _NEED_NO_END), strict=True):
        token.content = html
    for token in tokens:
        if token.map:
            token.attrSet("data-place", f":{token.map[0] + 1}")
            if token.level >= _MOST_NESTING - 1:  # the parser passes over the rest of the file
                raise InputError(f"{file.path}:{token.map[0] + 1}: lists or quotations are nested too deeply")
        if token.type == "instruction":
            file.leave_out("in comments and metadata", token.content)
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
    known = {"br", "img", "wbr", "input", "source"} | (
        {"p", "div", "ul", "ol", "li", "summary", "details"} if tags[1:] else set()
    )
    for token, html in zip(tags, _with_real_tags([token.content for token in tags], known), strict=True):
        token.content = html
    for before, token in pairwise(tokens):
        if token.type == "code_inline" and (role := _ROLE.search(before.content)):
            before.content, token.content = before.content[: role.start()], re.sub(r" <[^<>]+>$", "", token.content)
    for token in tokens:
        if token.type == "text":
            shown = escape(_WIKI_LINK.sub(r"\1", _NOT_SHOWN.sub("", NOTION_PATH.sub("", token.content))), quote=False)
            token.type, token.content = "html_inline", _STRUCK.sub(r"<s>\g<0></s>", shown)


def _with_real_tags(pieces: list[str], need_no_end: set[str]) -> list[str]:
    """Any other tag is text, as in "List<String>" or "the <del> element"."""
    unclosed: dict[str, list[tuple[int, int]]] = {name: [] for name in _NEED_AN_END | BLOCK_TAGS}
    for number, piece in enumerate(pieces):
        for tag in _TAG.finditer(piece):
            opened = unclosed.get(tag[2].lower(), [])
            if tag[1]:
                del opened[-1:]
            elif not tag[0].endswith("/>"):
                opened.append((number, tag.start()))
    left_open = set(chain(*unclosed.values()))

    def shown(number: int, tag: re.Match[str]) -> str:
        is_closed = tag[2].lower() in unclosed and (number, tag.start()) not in left_open
        is_drawing = tag[0].endswith("/>") and pieces[number] != tag[0]  # within other markup, as in SVG
        return tag[0] if is_closed or tag[2].lower() in need_no_end or is_drawing else escape(tag[0])

    return [escape(one) if one.startswith("<?") else _TAG.sub(partial(shown, n), one) for n, one in enumerate(pieces)]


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


def _instruction(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    found = _INSTRUCTION.match(state.src, state.bMarks[line] + state.tShift[line], state.eMarks[line])
    if found and not silent:
        state.push("instruction", "", 0).content = found[0]
        state.line = line + 1
    return bool(found)


def _fence(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """MyST fences a box of prose as it does code: ```{note}."""
    found = fence(state, line, end, silent)
    if found and not silent and (box := _FENCED_BOX.fullmatch(state.tokens[-1].info.strip())):
        title = f"{box[1].capitalize()} in version{box[2]}" if box[1] else box[2]
        body = re.sub(r"\A(?::[\w-]+:.*\n)+", "", state.tokens.pop().content)
        inner = state.md.block.parse(f"{title}\n\n{body}", state.md, state.env, []) or []
        for token in inner:
            token.map = token.map and [max(line, number + line - 1) for number in token.map]
        state.tokens += inner
    return found


def _formula(self: Any, tokens: Sequence[Token], number: int, options: Any, env: Any) -> str:
    token = tokens[number]
    return f"<pre>{escape(token.content)}</pre>" if token.block else f"${escape(token.content)}$"


@cache
def _parser(mdx: bool) -> MarkdownIt:
    markdown = MarkdownIt("commonmark", {"maxNesting": _MOST_NESTING}).enable(["table", "strikethrough"])
    markdown.use(admon_plugin).use(deflist_plugin).use(
        footnote_plugin, inline=False, move_to_end=False, always_match_refs=True
    )
    markdown.use(dollarmath_plugin, allow_space=False, allow_digits=False, allow_labels=False)
    markdown.disable(["code"] * mdx)  # where text is indented within components
    interrupts: Any = {"alt": ["paragraph", "reference", "blockquote"]}
    markdown.block.ruler.at("html_block", _closed_html_block, interrupts)
    markdown.block.ruler.before("fence", "box_fence", _box_fence, interrupts)
    markdown.block.ruler.before("fence", "instruction", _instruction, interrupts)
    markdown.block.ruler.at("fence", _fence, {"alt": ["paragraph", "reference", "blockquote", "list"]})
    markdown.add_render_rule("instruction", lambda *_: "")
    for name in ("math_inline", "math_block"):
        markdown.add_render_rule(name, _formula)
    markdown.add_render_rule("footnote_ref", lambda *_: '<sup class="footnote-ref">*</sup>')
    markdown.add_render_rule("footnote_reference_open", lambda *_: '<div class="footnote">')
    markdown.add_render_rule("footnote_reference_close", lambda *_: "</div>")
    return markdown
