"""Empties the parts of an HTML page that are not its text: what is struck or hidden, footnotes and navigation."""

import re
from collections.abc import Iterator
from typing import Any

from lxml import etree

from raybias.documents.blocks import NOTE_MARK, ProseFile, Reason
from raybias.documents.html.controls import type_out, unfold
from raybias.documents.html.styles import apply_styles

_NO_TEXT = ("title", "script", "style", "template")
_BY_TAG: dict[str, Reason] = {
    **dict.fromkeys(("del", "s", "strike"), "struck or deleted"),
    **dict.fromkeys(("nav", "button", "noscript", "iframe", "dialog"), "in navigation"),
    "svg": "in charts and diagrams",
    **dict.fromkeys(("rp", "video", "audio"), "hidden"),
    "rt": "in footnotes and their marks",
}
# A class, id or role, as the common wikis, site generators and converters write them.
_NAMES: dict[Reason, str] = {
    "hidden": "sr-only visually-hidden visuallyhidden screen-reader-text katex-html",
    "struck or deleted": "strikethrough",
    "in footnotes and their marks": "footnote footnotes footnote-ref footnote-reference footnote-list footnoteref "
    "noteref endnote endnotes rearnote rearnotes doc-noteref doc-footnote doc-endnote doc-endnotes reflist "
    "mw-references-wrap footnote-marker footnote-mark fnref",
    "in running heads and page numbers": "pagebreak doc-pagebreak pagenum linenos lineno",
    "in navigation": "navigation banner contentinfo search doc-toc toc toctree-wrapper table_of_contents toc-macro "
    "breadcrumb breadcrumbs breadcrumb-section footer site-footer page-footer site-header navbar nav navheader "
    "navfooter navbox menu sphinxsidebar headerlink hash-link skip-link viewcode-link page-metadata cookie-banner "
    "mw-editsection mw-jump-link mw-navigation catlinks printfooter sitesub footer-info docinfo page-header-icon",
}
_BY_NAME = {name: reason for reason, names in _NAMES.items() for name in names.split()}
_PART_OF_A_MENUS_NAME = re.compile(r"(?i)nav|menu|crumb|sidebar|header|footer|topbar|pager|pagination")
_STEP = r"\s*+[>\u203a\u00bb|\u00b7/]\s"
_TRAIL = re.compile(rf"(?i)\s*+(you are here:\s*)?(\0{_STEP}\s*+)+\0({_STEP}[^.\0]{{1,60}}|\s*)")  # \0 is a link
_BOX_LABELS = ("note", "tip", "hint", "info", "important", "attention", "caution", "warning", "danger", "see also")
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_SECTIONS = ("article", "section", "main", "aside", "blockquote", "figure")
_FOR_SCREENS = "//style[not(@media) or @media='all' or @media='screen'][not(parent::noscript)]"
_IN_THE_TEXT = "ancestor::li | ancestor::pre | ancestor::table[.//th] | .//th | .//h1"
_MAIN = "//main | //*[@role='main' or @id='main-content']"


def keep_body(root: Any, file: ProseFile, css: str = "") -> None:
    has_script = root.find(".//script") is not None
    css += "".join(style.text or "" for style in root.xpath(_FOR_SCREENS))
    reacts = has_script or bool(re.search(":(hover|focus|target)", css))
    etree.strip_elements(root, *_NO_TEXT, with_tail=False)
    apply_styles(root, css, file)
    unfold(root, reacts)
    type_out(root)
    for choice in root.xpath("//span[contains(@class, 'selected-value')][following-sibling::span]"):
        choice.tail = ", "  # Notion sets a property's values apart by their style alone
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
        return _BY_TAG[element.tag]
    if element.tag in ("header", "footer") and next(element.iterancestors(*_SECTIONS), None) is None:
        return "in navigation"
    if _is_only_links(element) or _is_a_menu(element) or _is_a_list_of_pages(element):
        return "in navigation"
    if not element.attrib:
        return None
    if element.get("hidden", "until-found") != "until-found":
        return None if element.find("math") is not None else "hidden"  # MediaWiki shows a picture in its place
    classes = element.get("class", "").lower().split()
    if classes in (["hidden"], ["hide"], ["d-none"]):  # a second class may show it on a wide screen
        return "hidden"
    if element.tag == "sup" and {"fn", "note", "ref", "reference"} & set(classes):
        return "in footnotes and their marks"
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


def _is_only_links(element: Any) -> bool:
    """A heading's link to itself, or a trail such as `Home > Staff > Leave`."""
    if element.tag == "a":
        return element.get("href", "").startswith("#") and _text(element).strip() in ("#", "\u00b6")
    if element.tag not in ("div", "p") or len(element) < 2 or any(child.tag != "a" for child in element):
        return False
    return bool(_TRAIL.fullmatch("\0".join([element.text or "", *(child.tail or "" for child in element)])))


def _is_a_menu(element: Any) -> bool:
    """Mostly links, under a name such as `topnav`. A section's id is made from its heading, and says nothing."""
    names = element.get("class", "") + ("" if "section" in element.get("class", "") else element.get("id", ""))
    if element.tag not in ("div", "p", "ul", "ol", "aside") or not _PART_OF_A_MENUS_NAME.search(names):
        return False
    size, linked = _sizes(element)
    return 2 * linked >= size and len(element.findall(".//a")) > 1 and element.find(".//pre") is None


def _is_a_list_of_pages(element: Any) -> bool:
    """Nothing but links within one site. Links in a table's data, or after a colon, are what a text has to say."""
    if element.tag not in ("ul", "ol", "div", "p", "center", "table") or len(element) < 1 + (element.tag != "table"):
        return False
    if any(re.search(r"[^\W\d]|,", text) for text in _unlinked(element)) or element.xpath(_IN_THE_TEXT):
        return False
    links = [link.get("href") for link in element.iterfind(".//a[@href]") if _text(link).strip()]
    sites = {re.match(r"(?:(?:https?:)?//[^/]*|\w+:.*)?", link)[0] for link in links}  # type: ignore[index]
    previous = element.getprevious()
    before = _text_before(element).strip() or ("" if previous is None else _text(previous).strip())
    return len(links) > 2 and len(sites) <= 1 + len(links) // 4 and not before.endswith(":")


def _unlinked(element: Any) -> Iterator[str]:
    walk = etree.iterwalk(element, events=("start", "end"))
    for event, part in walk:
        if event == "start" and part.tag == "a" and part.get("href"):
            walk.skip_subtree()
        elif part is not element or event == "start":
            yield (part.text if event == "start" else part.tail) or ""


def _sizes(element: Any) -> list[int]:
    """The characters of all its text, and of its links."""
    return [len("".join(text.split())) for text in (_text(element), "".join(map(_text, element.iter("a"))))]


def _is_navigation(element: Any, name: str, page_size: int) -> bool:
    size, linked = _sizes(element)
    is_plain_word = name in ("menu", "search", "banner", "navigation")
    return name == element.get("role") or 2 * linked >= size or (not is_plain_word and 2 * size < page_size)


def _footnotes(root: Any) -> Iterator[Any]:
    """Each raised or attached mark, and the note further down that it leads to or that opens with the same mark."""
    wanted: dict[str, str] = {}  # each target's mark
    unlinked: dict[str, Any] = {}
    for element in root.iter():
        if element.get("id") in wanted and element.tag in ("li", "p", "aside", "div") and element.find("h2") is None:
            is_marked = re.match(rf"\W*{re.escape(wanted[element.get('id')])}(?!\w|\.\d)", _text(element))
            if element.tag == "li" or is_marked or re.search("(?i)fn|ftn|note", element.get("id")):
                yield element
        elif element.tag == "a" and element.get("id", element.get("name")) in wanted and _opens_a_paragraph(element):
            yield element.getparent()  # as word processors export a note
        elif element.tag == "sup" and not len(element) and NOTE_MARK.fullmatch(mark := (element.text or "").strip()):
            parent, before = element.getparent(), _text_before(element)
            opens_a_note = _opens_a_paragraph(element) and re.match(r"\s|\w{3}", element.tail or "")  # and no isotope
            if re.search(r"(?:[^\W\d]{3}|\d{4}|[.,;:!?\u201d])$", before[-4:]):  # and so no power, as in m^2 or 10^2
                unlinked[mark] = element
            elif mark in unlinked and opens_a_note:
                yield from (unlinked.pop(mark), parent)
        elif element.tag == "a" and "#" in element.get("href", ""):
            target, text = element.get("href").partition("#")[2], _text(element).strip()
            raised = element.getparent().tag == "sup" or element.find(".//sup") is not None
            named = bool(re.match(r"(?i)_?(fn|ftn|edn|(foot|end|cite_)?note)", target))
            attached = bool(re.match(r"[\w.,;:!?\u201d]", _text_before(element)[-1:]))
            is_note = named + attached + text.startswith(("[", "*")) > 1
            if (raised or is_note) and (NOTE_MARK.fullmatch(text) or re.fullmatch(r"\[.{1,20}]", text)):
                wanted |= dict.fromkeys((target, target.lstrip("_")), text.strip("[]()"))
                parent = element.getparent()
                only_marks = not "".join(parent.xpath("text()")).strip(" []();,") if parent.tag == "sup" else False
                yield parent if only_marks else element


def _opens_a_paragraph(element: Any) -> bool:
    parent = element.getparent()
    return parent.tag in ("p", "li") and element is parent[0] and not (parent.text or "").strip()


def _text_before(element: Any) -> str:
    """Back to the element before it, or to the start of its parent."""
    previous = element.getprevious()
    return (element.getparent().text if previous is None else previous.tail or _text(previous)) or ""


def _text(element: Any) -> str:
    return str(element.xpath("string()"))
