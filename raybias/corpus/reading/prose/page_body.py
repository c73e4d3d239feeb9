"""Empties the parts of an HTML page that are not its text: what is struck or hidden, footnotes and navigation."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import cssselect2
import tinycss2
from lxml import etree

from raybias.corpus.reading.prose.blocks import NOTE_MARK, ProseFile, Reason

_NO_TEXT = ("title", "script", "style", "template")
_PROPERTIES = ("display", "visibility", "text-decoration", "text-decoration-line", "vertical-align", "font-weight")
_BY_TAG: dict[str, Reason] = {
    **dict.fromkeys(("del", "s", "strike"), "struck or deleted"),
    **dict.fromkeys(("nav", "select", "button", "noscript", "iframe"), "in navigation"),
    "svg": "in charts and diagrams",
    "rp": "hidden",
    "rt": "in footnotes and their marks",
}
# A class, id or role, as the common wikis, site generators and converters write them.
_NAMES: dict[Reason, str] = {
    "hidden": "sr-only visually-hidden visuallyhidden screen-reader-text katex-html",
    "struck or deleted": "strikethrough",
    "in footnotes and their marks": "footnote footnotes footnote-ref footnote-reference footnote-list footnoteref "
    "noteref endnote endnotes rearnote rearnotes doc-noteref doc-footnote doc-endnote doc-endnotes reflist "
    "mw-references-wrap",
    "in running heads and page numbers": "pagebreak doc-pagebreak pagenum linenos lineno",
    "in navigation": "navigation banner contentinfo search doc-toc toc toctree-wrapper table_of_contents toc-macro "
    "breadcrumb breadcrumbs breadcrumb-section footer site-footer page-footer site-header navbar nav navheader "
    "navfooter navbox menu sphinxsidebar headerlink hash-link skip-link viewcode-link page-metadata cookie-banner "
    "mw-editsection mw-jump-link mw-navigation catlinks printfooter sitesub",
}
_BY_NAME = {name: reason for reason, names in _NAMES.items() for name in names.split()}
_BOX_LABELS = ("note", "tip", "hint", "info", "important", "attention", "caution", "warning", "danger", "see also")
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_SECTIONS = ("article", "section", "main", "aside", "blockquote", "figure")
_MAIN = "//main | //*[@role='main' or @id='main-content']"


def keep_body(root: Any, file: ProseFile, css: str = "") -> None:
    _apply_styles(root, css + "".join(style.text or "" for style in root.iter("style") if _is_for_screen(style)))
    etree.strip_elements(root, *_NO_TEXT, with_tail=False)
    mains = [main for main in root.xpath(_MAIN) if len(_text(main).split()) > 1]
    around_main = {element for main in mains for element in (main, *main.iterancestors())}
    outside_main = around_main - {element for main in mains for element in main.iter() if element in around_main}
    size = len(_text(root))

    def empty(element: Any, reason: Reason) -> None:
        file.leave_out(reason, " ".join(element.itertext()))
        element.clear(keep_tail=True)
        keeps_its_place = element.tag in ("tr", "td", "th") or (element.tag == "li" and reason != "hidden")
        if not keeps_its_place:
            element.tag = "div" if element.tag in ("div", "p", "nav", "header", "footer", *_SECTIONS) else "span"

    for element in list(_footnotes(root)):
        empty(element, "in footnotes and their marks")
    walk, unwanted = etree.iterwalk(root, events=("start",)), []
    for _, element in walk:
        if element in around_main or element.tag in ("html", "body"):
            continue
        if reason := _reason(element, size) or ("in navigation" if element.getparent() in outside_main else None):
            unwanted.append((element, reason))
            walk.skip_subtree()
    title: Any = next(root.iter("h1"), None) if not any(main.find(".//h1") is not None for main in mains) else None
    around_title = set() if title is None else {title, *title.iterancestors()}
    for element, reason in unwanted:
        if reason == "in navigation" and element in around_title and element.tag != "nav":
            for part in list(title.iterdescendants()):
                if own := _reason(part, size):
                    empty(part, own)
            heading = _text(title)
            title.clear(keep_tail=True)
            empty(element, reason)
            element.tag, element.text = "h1", heading
        else:
            empty(element, reason)


def _reason(element: Any, page_size: int) -> Reason | None:
    if element.tag in _BY_TAG:
        is_content = element.tag == "button" and element.getparent().tag in _HEADINGS  # an accordion's heading
        return None if is_content else _BY_TAG[element.tag]
    if element.tag in ("header", "footer") and next(element.iterancestors(*_SECTIONS), None) is None:
        return "in navigation"
    if not element.attrib:
        return None
    if element.get("hidden", "until-found") != "until-found":
        return None if element.find("math") is not None else "hidden"  # MediaWiki shows a picture in its place
    classes = element.get("class", "").lower().split()
    if "admonition-title" in classes and _text(element).strip().lower() in _BOX_LABELS:
        return "in the labels of boxes"
    # A section's id is made from its heading, which may be "Navigation".
    named_freely = element.tag in ("section", *_HEADINGS) or "section" in classes
    names = [*classes, *element.get("role", "").split(), *element.get("epub:type", "").split()]
    for name in [*names, "" if named_freely else element.get("id", "").lower()]:
        # A lunch menu is mostly text, and navigation is mostly links.
        if (reason := _BY_NAME.get(name)) and (reason != "in navigation" or _is_navigation(element, name, page_size)):
            return reason
    return None


def _is_navigation(element: Any, name: str, page_size: int) -> bool:
    size, linked = (len("".join(element.xpath(path)).replace(" ", "")) for path in (".//text()", ".//a//text()"))
    is_plain_word = name in ("menu", "search", "banner", "navigation")
    return name == element.get("role") or 2 * linked >= size or (not is_plain_word and 2 * size < page_size)


def _footnotes(root: Any) -> Iterator[Any]:
    """Each raised or bracketed link that reads like a mark, and the note further down that it leads to."""
    wanted = set()
    for element in root.iter():
        if element.get("id") in wanted and element.tag in ("li", "p", "aside", "div") and element.find("h2") is None:
            if element.tag == "li" or re.search("(?i)fn|ftn|note", element.get("id")):
                yield element
        elif element.tag == "a" and "#" in element.get("href", ""):
            target, text = element.get("href").partition("#")[2], _text(element).strip()
            raised = element.getparent().tag == "sup" or element.find(".//sup") is not None
            is_note = re.match(r"(?i)_?(fn|ftn|edn|(foot|end|cite_)?note)", target) and text.startswith(("[", "*"))
            if (raised or is_note) and (NOTE_MARK.fullmatch(text) or re.fullmatch(r"\[.{1,20}]", text)):
                wanted |= {target, target.lstrip("_")}
                parent = element.getparent()
                yield parent if parent.tag == "sup" and _text(parent).strip(" []()") == text else element


def _apply_styles(root: Any, css: str) -> None:
    """Turns what the page's own styles say about text into the tags and attributes that say the same."""
    matcher, styles = cssselect2.Matcher(), {}
    for rule in tinycss2.parse_stylesheet(css):
        if rule.type == "qualified-rule" and (declared := _declared(rule.content)):
            with suppress(cssselect2.SelectorError):  # a browser too passes over a rule that it does not know
                for selector in cssselect2.compile_selector_list(rule.prelude):
                    matcher.add_selector(selector, declared)
    for wrapper in cssselect2.ElementWrapper.from_html_root(root).iter_subtree() if matcher.order else ():
        if rules := [declared for _, _, pseudo, declared in matcher.match(wrapper) if not pseudo]:
            styles[wrapper.etree_element] = {key: value for declared in rules for key, value in declared.items()}
    for element in root.xpath("//*[@style]"):
        styles[element] = styles.get(element, {}) | _declared(element.get("style"))
    for element, style in styles.items():
        if style.get("display") == "none" or style.get("visibility") in ("hidden", "collapse"):
            element.set("hidden", "")
        elif "line-through" in style.get("text-decoration", "") + style.get("text-decoration-line", ""):
            element.set("class", "strikethrough")
        elif element.tag == "span" and style.get("vertical-align") in ("super", "sub"):
            element.tag = style["vertical-align"][:3]
        elif element.tag == "span" and style.get("font-weight") in ("bold", "600", "700"):
            element.tag = "b"


def _declared(source: Any) -> dict[str, str]:
    found = (one for one in tinycss2.parse_blocks_contents(source) if one.type == "declaration")
    return {d.lower_name: tinycss2.serialize(d.value).strip().lower() for d in found if d.lower_name in _PROPERTIES}


def _is_for_screen(style: Any) -> bool:
    return style.get("media", "all") in ("all", "screen") and style.getparent().tag != "noscript"


def _text(element: Any) -> str:
    return "".join(element.itertext())
