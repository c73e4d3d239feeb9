"""Turns what a page's own styles say about its text into the tags and attributes that say the same."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import cssselect2
import tinycss2
from lxml import etree
from tinycss2.color4 import parse_color

from raybias.documents.blocks import ProseFile
from raybias.documents.colours import BLACK, WHITE, Colour, blend_in, unseen

Style = dict[str, str]

_PROPERTIES = re.compile(
    r"display|visibility|text-(decoration.*|indent)|vertical-align|font(-weight|-size)?|white-space|color|opacity"
    r"|.*background.*|position|left|right|top|margin-(left|top)|clip(-path)?|(max-)?(height|width)|overflow(-y)?"
    r"|transform|filter|-webkit-text-fill-color|transition.*|animation.*"
)
_SAME_AS = {"background-color": "background", "-webkit-text-fill-color": "color"}
_FAR_OFF = re.compile(r"-(\d{4,}|9\d\d)|-\d{3}(r?em|v[wh])")
_NOTHING = re.compile(r"(0*\.?0+|0?\.0[0-4]\d*|0?\.\d+p[xt]|1p[xt])([a-z%]*)(?![\d.])")


def apply_styles(root: Any, css: str, file: ProseFile) -> None:
    styles = _styles(root, css)
    _blank_what_blends_in(root, styles, file, is_known=not root.xpath("//link[@rel='stylesheet']"))
    for element, style in styles.items():
        if _hides(style, element):
            element.set("hidden", "")
        elif "line-through" in style.get("text-decoration", "") + style.get("text-decoration-line", ""):
            element.set("class", "strikethrough")
        elif element.tag == "span" and style.get("vertical-align") in ("super", "sub"):
            element.tag = style["vertical-align"][:3]
        elif element.tag == "span" and style.get("font-weight") in ("bold", "600", "700"):
            element.tag = "b"
        elif element.tag in ("div", "code") and style.get("white-space") == "pre":
            element.tag = "pre" if "\n" in element.xpath("string()").strip() else element.tag


def _hides(style: Style, element: Any) -> bool:
    def is_nothing(*names: str) -> bool:
        return any(_NOTHING.match(style.get(name, "")) for name in names)

    fades_in = any(name.startswith(("trans", "anim", "data-")) for name in (*style, *element.attrib))
    return (
        style.get("display") == "none"
        or style.get("visibility") in ("hidden", "collapse")
        or (is_nothing("opacity") and not fades_in)
        or any(_FAR_OFF.match(style.get(side, "")) for side in ("left", "right", "top", "text-indent", "margin-left"))
        or (is_nothing("height", "max-height", "width") and style.get("overflow", style.get("overflow-y")) == "hidden")
        or bool(re.match(r"rect\([01px, ]+\)|inset\((50|100)%\)", style.get("clip", style.get("clip-path", ""))))
        or bool(re.search(r"scale[xy]?\(0[,)]|translate[xy]?\(-\d{4}", style.get("transform", "")))
        or (style.get("filter") == "opacity(0)" and not fades_in)
    )


def _blank_what_blends_in(root: Any, styles: dict[Any, Style], file: ProseFile, is_known: bool) -> None:
    """Text of no size, or in the colour behind it. Unless all styles are known, only an element's own colours count."""
    inherited: list[tuple[Colour | None, Colour | None, bool]] = [(BLACK, WHITE, False)]
    for event, element in etree.iterwalk(root, events=("start", "end")) if styles else ():
        if event == "end":
            inherited.pop()
        else:
            style, (ink, paper, tiny) = styles.get(element, {}), inherited[-1]
            if not is_known and (element.get("class") or element.tag == "body"):
                ink, paper, tiny = None, None, False
            behind = " ".join(value for name, value in style.items() if name.endswith(("background", "age")))
            if behind and behind not in ("none", "transparent", "inherit", "initial"):
                paper = _colour(behind, None)
            elif style.get("position", "static") != "static" or element.get("background"):  # it may lie on a picture
                paper = None
            ink = _colour(style["color"], paper or WHITE) if "color" in style else None if element.tag == "a" else ink
            paper = paper or (WHITE if style.get("color") == "transparent" and not behind else None)
            if size := style.get("font-size", style.get("font")):
                tiny = bool(_NOTHING.match(size))
            inherited.append((ink, paper, tiny))
        part, (ink, paper, tiny) = "text" if event == "start" else "tail", inherited[-1]
        if (tiny or blend_in(ink, paper)) and (text := getattr(element, part)) and text.strip():
            setattr(element, part, unseen(text, None if tiny else paper, file))


def _colour(value: str, through: Colour | None) -> Colour | None:
    """None if it is unknown. A transparent colour is the one that shows `through`."""
    found = parse_color(value)
    if found is None or isinstance(found, str) or found.space not in ("srgb", "hsl") or 0.05 < found.alpha < 0.95:
        return None
    return tuple(part or 0 for part in found.to("srgb").coordinates) if found.alpha > 0.5 else through


def _styles(root: Any, css: str) -> dict[Any, Style]:
    matcher = cssselect2.Matcher()
    styles: dict[Any, Style] = {
        element: {name: value for name, value in (("color", ink), ("background", paper)) if value}
        for element in root.xpath("//*[@bgcolor or @color] | //body[@text]")
        for ink, paper in [(element.get("color", element.get("text")), element.get("bgcolor"))]
    }
    for rule in _rules(css):
        if declared := _declared(rule.content):
            with suppress(cssselect2.SelectorError):  # a browser too passes over a rule that it does not know
                for selector in cssselect2.compile_selector_list(rule.prelude):
                    matcher.add_selector(selector, declared)
    for wrapper in cssselect2.ElementWrapper.from_html_root(root).iter_subtree() if matcher.order else ():
        for _, _, pseudo, declared in matcher.match(wrapper):
            if not pseudo:
                styles.setdefault(wrapper.etree_element, {}).update(declared)
    for element in root.xpath("//*[@style]"):
        styles.setdefault(element, {}).update(_declared(element.get("style")))
    return styles


def _rules(css: Any) -> Iterator[Any]:
    """Those that hold on every screen."""
    for rule in tinycss2.parse_stylesheet(css):
        if rule.type == "qualified-rule":
            yield rule
        elif rule.type == "at-rule" and tinycss2.serialize(rule.prelude).strip() in ("screen", "all"):
            yield from _rules(rule.content or [])


def _declared(source: Any) -> Style:
    found = (one for one in tinycss2.parse_blocks_contents(source) if one.type == "declaration")
    return {
        _SAME_AS.get(one.lower_name, one.lower_name): tinycss2.serialize(one.value).strip().lower()
        for one in found
        if _PROPERTIES.fullmatch(one.lower_name)
    }
