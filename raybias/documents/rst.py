"""Reads reStructuredText, with Sphinx's roles and directives. No directive reads another file."""

import re
from collections.abc import Iterator
from html import escape
from typing import Any

from docutils import core, nodes, utils
from docutils.parsers.rst import Directive, directives, languages, roles

from raybias.documents.blocks import Block, ProseFile, Reason
from raybias.documents.html.structure import from_html
from raybias.documents.numbering import numeral_style
from raybias.io.text_files import MAX_LINE_CHARACTERS

_SETTINGS = {
    "_disable_config": True,
    "file_insertion_enabled": False,
    "raw_enabled": False,
    "report_level": 1,
    "halt_level": 5,
    "warning_stream": False,
    "doctitle_xform": False,
    "docinfo_xform": False,
    "syntax_highlight": "none",
    "line_length_limit": MAX_LINE_CHARACTERS,
}
_CODE = r"code|code-block|sourcecode|doctest|test(code|output)|ipython|math|productionlist|prompt|console"
_GENERATED = (
    r"(literal)?include|raw|toctree|contents|autosummary|index|(current)?module|highlight|default-\w+|role|meta|sectnum"
    r"|tabularcolumns|\w+author|test(setup|cleanup)|image|graphviz|mermaid|plot|date|rst-class|cssclass|program|todo"
)
_UNLABELLED = r"only|ifconfig|figure|glossary|hlist|container|tabs|tab-set|grid|grid-item"
_LABELS = {"versionadded": "Added in version", "versionchanged": "Changed in version"}
_LABELS |= {"deprecated": "Deprecated since version", "versionremoved": "Removed in version"}
_OWN = (
    "replace",
    "unicode",
    "table",
    "list-table",
    "csv-table",
    "parsed-literal",
)  # which docutils reads as Sphinx does
_TAGS = {
    **dict.fromkeys(("literal_block", "doctest_block", "math_block"), "pre"),
    **{"bullet_list": "ul", "enumerated_list": "ol", "list_item": "li", "superscript": "sup", "subscript": "sub"},
    **{"table": "table", "thead": "thead", "row": "tr", "entry": "td", "strong": "b"},
}
_LEFT_OUT: dict[str, Reason] = {
    "comment": "in comments and metadata",
    "footnote": "in footnotes and their marks",
    "footnote_reference": "in footnotes and their marks",
    "raw": "in directives that include or generate text",
}


class _AnyDirective(Directive):
    """Takes any options, so that a directive of any Sphinx extension keeps its text."""

    has_content = True

    def run(self) -> list[Any]:
        name, lines = self.name.lower().rpartition(":")[2], self.content
        if re.fullmatch(_GENERATED, name):
            return [nodes.raw("", "\n".join([name, *lines]))]
        end = lines.data.index("") if "" in lines.data else len(lines)
        has_argument = bool(self.block_text.partition("\n")[0].partition("::")[2].strip())
        first_option = next((n for n in range(end) if re.match(r":[\w-]+:( |$)", lines[n])), end)
        if has_argument or first_option == 0:
            head, body = lines[:first_option], lines[end:]
        else:
            head, body = lines[:0], lines
        if re.fullmatch(_CODE, name):
            return [nodes.literal_block("", "\n".join([*(head if name == "math" else ()), *body]))]
        box, options = nodes.container(), "\n".join(lines[first_option:end]) if body is not lines else ""
        box += nodes.comment("", options)
        if name in _LABELS and head:
            version, _, rest = head[0].partition(" ")
            head[0] = f"{_LABELS[name]} {version}. {rest}"
        if re.fullmatch(_UNLABELLED, name):
            box += nodes.comment("", "\n".join(head))
        elif re.search(r"^[\w.]+\(|^-", "".join(head[:1])):  # a signature, in which * is no emphasis
            box += nodes.literal_block("", "\n".join(head))
        else:
            self.state.nested_parse(head, self.content_offset, box)
        self.state.nested_parse(body, self.content_offset + len(lines) - len(body), box)
        return [box]


def _any_role(name: str, raw: str, text: str, *_: Any, **__: Any) -> tuple[list[Any], list[Any]]:
    """What Sphinx shows: the title in `title <target>`, and the last name in `~a.b.name`."""
    text = utils.unescape(text, restore_backslashes=name == "math")
    if name in ("del", "strike", "strikethrough"):
        return [nodes.inline("", text, struck=True)], []
    if name not in ("math", "code", "samp", "literal") and (titled := re.fullmatch(r"(?s)(.*\S)\s+<[^<>]+>", text)):
        text = titled[1]
    elif name == "ref":
        return [nodes.inline("", text, label=text.lower())], []
    elif re.fullmatch(r"~[\w.]+(\(\))?", text):
        text = text[1:].rpartition(".")[2]
    return [
        nodes.Text(f"{name.upper()} {text}" if name in ("pep", "rfc") else re.sub(r"^!|^\.(?=[A-Z])", "", text))
    ], []


def rst_blocks(file: ProseFile) -> list[Block]:
    text = file.text()
    # docutils has no hook for an unknown name, so each name in the file is registered first.
    for name in {name.lower() for name in re.findall(r"\.\. +(?:\|[^|\n]+\| +)?(\w[\w.:+-]*?) ?::", text)} - {*_OWN}:
        directives.register_directive(name, _AnyDirective)
    for name in {
        name.lower() for pair in re.findall(r"(?<![\w:]):([\w.:+-]+):`|`:([\w.:+-]+):", text) for name in pair
    }:
        if languages.get_language("en").roles.get(name) not in ("superscript", "subscript", "strong"):
            roles.register_local_role(name, _any_role)
    tree = core.publish_doctree(text, settings_overrides=_SETTINGS)
    return from_html("".join(_html(tree, 0, tree, file)), file, ":1")


def _html(node: Any, depth: int, tree: Any, file: ProseFile) -> Iterator[str]:
    """docutils' own writers add labels and messages, and open the files that a document names."""
    name, children = node.tagname, node.children
    if name == "#text":
        yield escape(node.astext())
        return
    if name in _LEFT_OUT or (name == "problematic" and re.fullmatch(r"\[[#*\d]\S*\]_", node.astext())):
        file.leave_out(_LEFT_OUT.get(name, "in footnotes and their marks"), node.astext())
        return
    if name == "field" and children[0].astext() in ("orphan", "tocdepth", "nosearch", "nocomments"):
        file.leave_out("in comments and metadata", node.astext())
        return
    if name == "substitution_definition" or "system-messages" in node["classes"]:
        return
    if name == "system_message":  # it holds the source that could not be parsed, if that is not in the text
        children = [child for child in children if child.tagname == "literal_block" and node["level"] > 2]
    elif name == "problematic":  # a reference to something in another file
        children = [nodes.Text(re.sub(r"^[`|](.+?)(?:\s+<.*>)?[`|]_*$|(?<=\w)_+$", r"\1", node.astext(), flags=re.S))]
    elif name in ("field", "option_list_item") and children[1].children and children[1][0].tagname == "paragraph":
        children[1][0].insert(0, nodes.Text(f"{children[0].astext()}: "))
        children = children[1:]
    elif target := tree.ids.get(tree.nameids.get(node.get("label"))):
        children = [nodes.Text(target[0].astext())] if target.tagname == "section" else children
    elif name == "citation_reference":
        children = [nodes.Text(f"[{node.astext()}]")]
    tag = _TAGS.get(name, "span" if isinstance(node, nodes.Inline) else "div")
    attributes = {"data-place": f":{node.line - (name == 'title')}"} if node.line else {}
    if name == "title":
        tag = {"section": f"h{min(depth, 10)}", "table": "caption"}.get(node.parent.tagname, tag)
    elif name == "enumerated_list":
        attributes |= {"start": node.get("start", 1), "type": numeral_style(node["enumtype"])}
    elif name == "entry":
        attributes |= {"rowspan": node.get("morerows", 0) + 1, "colspan": node.get("morecols", 0) + 1}
    tag = "s" if node.get("struck") else "" if name in ("tgroup", "tbody", "colspec") else tag
    yield f"<{tag}" + "".join(f' {key}="{value}"' for key, value in attributes.items()) + ">" if tag else ""
    for child in children:
        yield from _html(child, depth + (name == "section"), tree, file)
    yield f"</{tag}>" if tag else ""
