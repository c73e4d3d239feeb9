"""Opens what a click would open, and types out what a form's controls show."""

import re
from collections import Counter
from typing import Any

from raybias.documents.blocks import BOXES

_HIDDEN = "//*[@hidden or @class='hidden' or @class='hide' or @class='d-none' or contains(@class, ' hidden')]"
_HEADS = ("h2", "h3", "h4", "h5", "h6", "dt", "button", "a")
_POINTERS = ("aria-controls", "data-target", "data-bs-target", "href")
_OF_A_FOLD = re.compile(r"(?i)faq|question|answer|accordion|collaps|expand|toggle|spoiler|\btab-?(pane|content|\b)")
_POPS_UP = re.compile(r"(?i)modal|dialog|toast|tooltip|alert|status|menu|nav|dropdown|popup|cookie|success|error")
_NO_VALUE = ("hidden", "password", "submit", "reset", "button", "image", "file", "search", "color")
_QUESTION = re.compile(r"[?\uff1f\u061f]\W*$")


def unfold(root: Any, reacts: bool) -> None:
    """An FAQ's answer and a tab's panel are text, and so is the button that opens one. A pop-up is not."""
    pointing = root.xpath("//button | //*[@aria-controls or @data-toggle or @data-bs-toggle or @role='tab']")
    targets = {name.lstrip("#") for one in pointing for key in _POINTERS for name in one.get(key, "").split()}
    is_alive = reacts or bool(root.xpath("//*[@onclick] | //input | //button | //a[starts-with(@href, '#')]"))
    panels = [panel for panel in root.xpath(_HIDDEN) if is_alive and _text(panel)[1:]]
    heads = {one: next(filter(_text, one.itersiblings(preceding=True)), None) for one in panels}
    kinds = Counter(panel.get("class") for panel, head in heads.items() if head is not None and head.tag in _HEADS)

    def is_folded(panel: Any) -> bool:
        is_named = _OF_A_FOLD.search(_names(panel)) or panel.get("id") in targets
        is_one_of_many = panel.get("class") and kinds[panel.get("class")] > 1
        return bool(is_named or is_one_of_many or _opens(heads[panel])) and not _POPS_UP.search(_names(panel))

    for panel in list(filter(is_folded, panels)):
        panel.attrib.pop("hidden", None)
        panel.set("class", re.sub(r"\b(hidden|hide|d-none)\b", "", panel.get("class", "")))
    for button in root.xpath("//button"):
        in_heading = button.xpath("parent::*[self::h1 or self::h2 or self::h3 or self::h4 or self::h5 or self::h6]")
        after = button.getnext() if button.getnext() is not None else button.getparent().getnext()
        has_panel = (
            after is not None and after.tag != "button" and _opens(button) and not _POPS_UP.search(_names(after))
        )
        if in_heading or has_panel or button.get("role") == "tab":
            button.tag = "span" if in_heading else "div"


def _opens(element: Any) -> bool:
    """Whether it is, or holds, a question or a switch."""
    if element is None or not 0 < len(text := _text(element)) < 300:
        return False
    if any(_text(part)[1:] for part in element.xpath("descendant-or-self::*[@hidden]")):  # a whole item, or a panel
        return False
    names = " ".join(map(_names, element.iter()))
    switches = element.xpath("descendant-or-self::*[@aria-expanded or self::summary or self::label[@for]]")
    is_clicked = element.tag not in ("button", "input") and element.get("onclick")
    is_switch = switches or is_clicked or _OF_A_FOLD.search(names)
    return bool(_QUESTION.search(text) or (is_switch and not _POPS_UP.search(names)))


def type_out(root: Any) -> None:
    labels = {label.get("for"): label for label in root.xpath("//label[@for]")}
    for control in root.xpath("//input | //select | //*[contains(@class, 'checkbox-o') or @aria-checked][not(node())]"):
        kind, name = control.get("type", "text").lower(), control.get("class", "")
        if control.tag == "select":
            shown = ", ".join(map(_text, control.xpath(".//option[@selected]")))
            control[:] = []
        elif kind in ("checkbox", "radio") or control.tag != "input":  # the last is drawn by a style, as Notion's
            shown = BOXES["checked" in control.attrib or "checkbox-on" in name or control.get("aria-checked") == "true"]
            label = labels.get(control.get("id"))
            if label is not None and not _text(control.getparent()):  # alone in its block, it would be lost
                label.text, shown = f" {shown} {label.text or ''}", ""
        else:
            shown = "" if kind in _NO_VALUE else control.get("value", "")
        control.tag, control.text = "span", f" {shown} "


def _names(element: Any) -> str:
    return " ".join(element.get(name, "") for name in ("class", "id", "role"))


def _text(element: Any) -> str:
    return str(element.xpath("string()")).strip()
