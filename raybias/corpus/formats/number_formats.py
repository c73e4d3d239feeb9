"""Writes a number as a spreadsheet's format code shows it, with the separators of English: 1,234.5."""

import operator
import re
from decimal import ROUND_HALF_UP, Decimal, localcontext
from fractions import Fraction

_TOKEN = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]|general|e[+-]0+|(?:[#0] )?[#?]+/(?:[#?]+|[1-9]\d*)|.', re.I | re.S)
_CONDITION = re.compile(r"\[(<=|>=|<|>|=)(\d+(?:\.\d+)?)\]")
_COMPARE = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt, "=": operator.eq}
_COLOUR = re.compile(r"\[(black|blue|cyan|green|magenta|red|white|yellow|color ?\d+)\]", re.I)
_DIGITS = ("0", "#", "?")


def formatted(number: Decimal, code: str) -> str:
    """Raises ValueError for a code that is not understood."""
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(code):
        if token == ";":
            sections.append([])
        elif not _COLOUR.fullmatch(token):
            sections[-1].append(token)
    tokens, signed = _section_for(number, sections)
    with localcontext(rounding=ROUND_HALF_UP):
        text = " ".join(_filled(abs(number) * 100 ** tokens.count("%"), tokens).split())
    return "-" * (signed and bool(re.search("[1-9]", text))) + text


def _section_for(number: Decimal, sections: list[list[str]]) -> tuple[list[str], bool]:
    """A code has sections for positive, negative and zero, or for conditions. Also says if a minus must be added."""
    if number >= 0 and sections[0] and _CONDITION.fullmatch(sections[0][0]):
        for tokens in sections:
            if not (condition := _CONDITION.fullmatch("".join(tokens[:1]))):
                return tokens, False
            if _COMPARE[condition[1]](number, Decimal(condition[2])):
                return tokens[1:], False
    if any(_CONDITION.fullmatch(token) for tokens in sections for token in tokens):
        raise ValueError("no condition applies")
    own = 1 if number < 0 else 2 if number == 0 else 0
    return (sections[own], False) if own < len(sections) and "@" not in sections[own] else (sections[0], number < 0)


def _filled(number: Decimal, tokens: list[str]) -> str:
    places = [n for n, token in enumerate(tokens) if token in _DIGITS]
    texts = [_literal(token, number) for token in tokens]
    if not places:
        return "".join(texts)
    if any(re.fullmatch(r"[#0? ]+/.+", token) for token in tokens):
        raise ValueError("digits beside a fraction")
    point = tokens.index(".") if "." in tokens else len(tokens)
    whole, decimals = [n for n in places if n < point], [n for n in places if n > point]
    grouped = False
    for n in range(places[0], len(tokens)):
        if tokens[n] == "," and (tokens[n - 1] in _DIGITS or texts[n - 1] == ""):
            texts[n] = ""
            if whole and n < whole[-1]:
                grouped = True
            else:  # a comma after the digits counts in thousands
                number /= 1000
    for n, token in enumerate(tokens):
        if re.fullmatch("e[+-]0+", token, re.I):
            if len(whole) != 1:
                raise ValueError("engineering notation")
            power = Decimal(f"{number:.{len(decimals)}e}").adjusted() if number else 0
            number = number.scaleb(-power)
            texts[n] = f"{token[0]}{'-' if power < 0 else token[1].strip('-')}{abs(power):0{len(token) - 2}}"
    before, _, after = f"{number:.{len(decimals)}f}".partition(".")
    after = after.rstrip("0")
    for k, n in enumerate(decimals):
        texts[n] = after[k : k + 1] or "0" * (tokens[n] == "0")
    digits = before.lstrip("0").zfill(len("".join(tokens[n] for n in whole).lstrip("#?")))
    rest = list(digits)
    for k, n in enumerate(reversed(whole)):
        texts[n] = rest.pop() + "," * (grouped and k > 0 and k % 3 == 0) if rest else ""
    more = (digit + "," * (grouped and (len(digits) - 1 - k) % 3 == 0) for k, digit in enumerate(rest))
    first = whole[0] if whole else point
    texts[first] = "".join(more) + texts[first]
    return "".join(texts)


def _literal(token: str, number: Decimal) -> str:
    if token.lower() in ("general", "@"):
        return f"{number.normalize():f}"
    if currency := re.fullmatch(r"\[\$([^-]*).*\]", token):
        return currency[1]
    if fraction := re.fullmatch(r"([#0] )?[#?]+/(.+)", token):
        below = fraction[2]
        size = int(below) if below.isdigit() else Fraction(number).limit_denominator(10 ** len(below) - 1).denominator
        parts = int(f"{number * size:.0f}")
        whole, parts = divmod(parts, size) if fraction[1] else (0, parts)
        return f"{whole or ''} {parts}/{size}" if parts else str(whole)
    if token[0] == "[":
        raise ValueError(f"{token} is not known")
    return {'"': token[1:-1], "\\": token[1:], "_": "", "*": ""}.get(token[0], token)
