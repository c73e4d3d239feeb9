"""Writes an equation of Office (OMML) or of a web page (MathML) on one line: (a+b)/2, x^2, √(x)."""

from typing import Any

from raybias.documents.blocks import grouped

OMML = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"

# In these, each field is a child: by its name in OMML, and by its place in MathML.
_OFFICE = {
    "f": "{num}/{den}",
    "sSup": "{e}^{sup}",
    "sSub": "{e}_{sub}",
    "sSubSup": "{e}_{sub}^{sup}",
    "sPre": "_{sub}^{sup} {e}",
    "limLow": "{e}_{lim}",
    "limUpp": "{e}^{lim}",
}
_WEB = {
    "mfrac": "{}/{}",
    "msup": "{}^{}",
    "msub": "{}_{}",
    "msubsup": "{}_{}^{}",
    "munder": "{}_{}",
    "mover": "{}^{}",
    "munderover": "{}_{}^{}",
    "mroot": "{}^(1/{})",
}
_BETWEEN = {"m": "; ", "mr": ", ", "eqArr": "; ", "func": " ", "mtable": "; ", "mtr": ", "}


def office_equation(element: Any) -> str:
    name = _name(element)
    if name == "t":
        return element.text or ""
    if name.endswith("Pr") or name in ("del", "moveFrom"):
        return ""
    children = [(_name(child), office_equation(child)) for child in element if not _name(child).endswith("Pr")]
    parts = dict.fromkeys(("e", "num", "den", "sub", "sup", "lim", "deg"), "") | dict(children)

    def setting(key: str, default: str) -> str:
        found = element.find(f"{OMML}{name}Pr/{OMML}{key}")
        return default if found is None else found.get(f"{OMML}val", default)

    if name == "f" and setting("type", "") == "noBar":
        return f"{parts['num']}; {parts['den']}"
    if name in _OFFICE:
        return _OFFICE[name].format_map({key: grouped(text) for key, text in parts.items()})
    if name == "rad":
        return f"{grouped(parts['e'])}^(1/{parts['deg']})" if parts["deg"] else f"\u221a({parts['e']})"
    if name == "d":
        return setting("begChr", "(") + setting("sepChr", "|").join(t for _, t in children) + setting("endChr", ")")
    if name == "nary":
        limits = "".join(sign + grouped(parts[key]) for sign, key in (("_", "sub"), ("^", "sup")) if parts[key])
        return setting("chr", "\u222b") + f"{limits} {parts['e']}"
    if name in ("acc", "bar"):
        return parts["e"] + setting("chr", "\u0302" if name == "acc" else "\u0305")
    return _joined(name, children)


def web_equation(element: Any) -> str:
    name = _name(element)
    if name.startswith("annotation") or name == "mphantom":
        return ""
    children = [(_name(child), web_equation(child)) for child in element]
    if name in _WEB and len(children) == _WEB[name].count("{}"):
        return _WEB[name].format(*(grouped(text) for _, text in children))
    if name == "mfenced":
        return element.get("open", "(") + ", ".join(text for _, text in children) + element.get("close", ")")
    text = (element.text or "").strip().replace("\u2061", " ").strip("\u2062\u2063\u2064") + _joined(name, children)
    return f"\u221a({text})" if name == "msqrt" else f" {text} " if name == "mtext" else text


def _joined(name: str, children: list[tuple[str, str]]) -> str:
    """A space keeps a fraction or a script apart from a number beside it: 2 1/2 is not 21/2."""
    if name in _BETWEEN:
        return _BETWEEN[name].join(text for _, text in children)
    line, before = "", ""
    for own, text in children:
        built = own in ("f", "mfrac") or before in _OFFICE or before in _WEB or line[-1:].isdigit() & (own in _WEB)
        line += " " * (built and line[-1:].isalnum() and text[:1].isalnum()) + text
        before = own
    return line


def _name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2].rpartition(":")[2]
