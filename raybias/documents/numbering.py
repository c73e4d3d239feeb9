"""The numbers of a list's items."""

_ROMAN = (
    *((1000, "m"), (900, "cm"), (500, "d"), (400, "cd"), (100, "c"), (90, "xc"), (50, "l"), (40, "xl")),
    *((10, "x"), (9, "ix"), (5, "v"), (4, "iv"), (1, "i")),
)


def numeral(number: int, style: str) -> str:
    """`style` is the list's first numeral, as in HTML: 1, a, A, i or I."""
    if style not in ("a", "A", "i", "I") or not 0 < number < 4000:
        return str(number)
    text = ""
    if style in "aA":
        while number:
            number, letter = divmod(number - 1, 26)
            text = chr(ord("a") + letter) + text
    for value, letters in _ROMAN:
        times, number = divmod(number, value)
        text += letters * times
    return text.upper() if style.isupper() else text


def numeral_style(name: str) -> str:
    """From a format's own name for it, such as lowerLetter, alphaUcPeriod or upper-roman."""
    name = name.lower()
    style = "i" if "roman" in name else "a" if any(word in name for word in ("alpha", "letter", "latin")) else "1"
    return style.upper() if "upper" in name or "uc" in name else style
