"""Scores one answer, in percent: as SQuAD's official scripts do, and by a rule that is fit for any document.

SQuAD's rule (Rajpurkar et al. 2016) drops every ASCII punctuation mark, so to it 15 is 1.5 and C is C++.
`match` and `overlap` keep the marks that carry meaning, and ignore the others in every script.
"""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import lru_cache

import regex
from text_to_num import alpha2digit

_WITHOUT_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLE = re.compile(r"\b(?:a|an|the)\b")

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{M}}_]--[{_UNSPACED}]]"
_SPACED = rf"[\w--[{_UNSPACED}]]"
_WORD = regex.compile(rf"(?V1)(?=\w)[{_UNSPACED}]|{_SPACED}+")
_TOKEN = regex.compile(
    rf"""(?V1x)
      (?=\w)[{_UNSPACED}]\p{{M}}*                             # a character is a word, as in MLQA's scorer
    | (?:(?<!{_SPACED}|[%)-])-)? \d+ (?:[.,:/]\d+)*           # -5, 1.5, 10:30
    | (?:(?<!\S)(?:--?|\.))? {_LETTER}+ (?:['.]{_LETTER}+)*   # --force, .net, o'neil, u.s
      (?:(?:\++|[\#-])(?!{_SPACED}|-))?                       # c++, b-
    | (?<=[\d%]|\de)-(?=\d) | -(?=\p{{Sc}})                   # 1-5, 1e-3, -$5
    | (?<=\d)['"](?!\w) | !(?==) | \.\.(?=/)                  # 12", !=, ../
    | [[\p{{S}}%‰\#&@§*]--`]
    """
)
_BEFORE_NFKC = [
    (regex.compile("[⁰¹²³⁴-⁻]+"), r"^\g<0>"),  # or 10⁴ would be 104
    (regex.compile("(?=[¼-¾⅐-⅞])|\uff0c"), " "),  # or 1½ would be 11/2, and two numbers in a Chinese list one
    (regex.compile("[\u2018\u2019\u201a\u02bc\u2032\u00b4]"), "'"),
    (regex.compile("[“”„\u2033]"), '"'),
]
_MARKED = "\\g<0>\u20dd"  # a combining mark stays beside a letter whose case carries meaning
_UNIT = "W|Wh|V|Ah|Hz|J|Pa|\u03a9|eV|Sv|bar|mol"
_MONEY = r"(?:\p{Sc}|\b(?:USD|EUR|GBP|CHF)|(?:euro|pound|dollar|crown|franc)s?\b)"
_SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_NUMBERED = r"(?:\b\p{Lu}\w*|\b(?:v|version|release|section|chapter|clause|rule|table|figure|step|item|article)) ?"
Change = tuple[regex.Pattern, str | Callable[[regex.Match], str]]
_BEFORE_FOLDING: list[Change] = [
    # -R is not -r, %M not %m, a megawatt no milliwatt, and a byte no bit. "Ms" is a unit only after a number.
    (regex.compile(r"(?<=(?<![^\s`'\"(])(?:--?|\+)[a-zA-Z]*)[A-Z]"), _MARKED),
    (regex.compile(r"(?:(?<=(?<!\d)%|\\)[A-Z]|(?<=\d ?[mn\u03bc])[MS])(?![a-zA-Z])"), _MARKED),  # mM is not mm
    (regex.compile(rf"(?<![^\W\d])M(?=(?i:{_UNIT})\b)|(?<=\d ?|^)M(?=(?i:[agslmn])(?:$|(?<=\d ?..)\b))"), _MARKED),
    (regex.compile(r"(?<=\d ?)(?:P(?=W\b)|M(?=T\b))"), _MARKED),
    (regex.compile(r"(?<=(?<![^\W\d])[kKMGT]i?)B(?=(?:ps)?\b)"), _MARKED),
    # An amount may end in zeros. A version or a section may not: 1.10 comes after 1.9.
    (regex.compile(r"(?<=(?<![\d.])\d+)\.00?(?!\.?\d)"), ""),
    (regex.compile(rf"(?<={_MONEY} ?[\d,]+\.\d)0(?!\.?\d)|(?<=\d\.\d)0(?= ?{_MONEY})"), ""),
    (regex.compile(r"(?<![\d:.])0(?=\d:\d\d)"), ""),  # 09:00
    (
        regex.compile(
            rf"(?<!{_NUMBERED}|[\d.,])([\d,]+\.\d)0(?= ?[%\p{{Sc}}]| ?(?!or\b|and\b|release|version)\p{{L}})"
        ),
        r"\1",
    ),
]
_AFTER_FOLDING: list[Change] = [
    (regex.compile(r"[\p{Cf}\p{Variation_Selector}]"), ""),
    (regex.compile("\u2044"), "/"),
    (regex.compile(r"(?<=\d) ?[\u2013\u2014] ?(?=\d)|(?<=\d) - (?=\d)|[\u2010-\u2013\u2212]"), "-"),
    (regex.compile(r"""(?<!\w)(["']|\*{1,3}|_)(\S.{0,200}?)\1(?!\w)"""), r"\2"),  # quotes, and Markdown's emphasis
    (regex.compile(r"(?<![\w.])\.(?=\d)"), "0."),
    (regex.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:,\d{3})++(?!,?\d)"), lambda number: number[0].replace(",", "")),
    (
        regex.compile(rf"\b(\d+(?:\.\d+)?) ({'|'.join(_SCALES)})\b"),
        lambda n: f"{(Decimal(n[1]) * _SCALES[n[2]]).normalize():f}",
    ),
    (regex.compile(rf"\ba(?= (?:{'|'.join(_SCALES)})\b)"), "one"),
    (regex.compile(r"(?s).+"), lambda text: alpha2digit(text[0], "en", 0)),  # fifty is 50
    (regex.compile(r"(?<!\d )\bminus (?=\d)"), "-"),
    (regex.compile(r"(?<=\d) ?per ?cent\b"), "%"),
    # The A of "vitamin A" or of "A 5" is no article.
    (regex.compile(r"^\W*an? (?=\p{L}{2}|\S+ \S)|(?<![\w-])the (?=\S)"), ""),
]


def normalise(text: str) -> list[str]:
    return _ARTICLE.sub(" ", text.lower().translate(_WITHOUT_PUNCTUATION)).split()


def plain_words(text: str) -> tuple[str, ...]:
    """Quick enough for a whole corpus. A character of a language without spaces is a word."""
    return tuple(word for word in _WORD.findall(text.casefold()) if word != "the")


def squad2_answers(answers: Sequence[str]) -> list[str]:
    """The answers that SQuAD 2.0's script scores against. Those of 1.1 and MRQA keep one such as "." too."""
    return [answer for answer in answers if normalise(answer)] or [""]


def exact_match(prediction: str | None, answers: Sequence[str]) -> float:
    if prediction is None:
        return 0.0
    return 100.0 * (normalise(prediction) in map(normalise, answers))


def f1(prediction: str | None, answers: Sequence[str]) -> float:
    if prediction is None or not any(answers):  # only SQuAD 2.0 has questions without an answer
        return exact_match(prediction, answers)
    return max(_token_f1(normalise(prediction), normalise(answer)) for answer in answers)


def match(prediction: str | None, answers: Sequence[str]) -> float:
    """100 if it differs from an answer only in articles, the form of a number, or case and marks with no meaning."""
    if prediction is None:
        return 0.0
    return 100.0 * (_joined(prediction) in map(_joined, answers))


def states_answer(text: str, answers: Sequence[str]) -> bool:
    """Whether an answer stands in the text, word for word by the rule of `match`."""
    return any(f" {' '.join(_tokens(answer))} " in f" {' '.join(_tokens(text))} " for answer in answers)


def overlap(prediction: str | None, answers: Sequence[str]) -> float:
    """The F1 of the words, numbers and symbols that `match` compares."""
    if prediction is None:
        return 0.0
    return match(prediction, answers) or max(_token_f1(_tokens(prediction), _tokens(answer)) for answer in answers)


@lru_cache(2**16)  # every trial is scored against the same answers
def _tokens(text: str) -> list[str]:
    for pattern, written in _BEFORE_NFKC:
        text = pattern.sub(written, text)
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    for pattern, replacement in _BEFORE_FOLDING:
        text = pattern.sub(replacement, text)
    whole = text = text.casefold()
    for pattern, replacement in _AFTER_FOLDING:
        text = pattern.sub(replacement, text)
    found = [re.sub(r"(?<=[^\W\d])['.](?=[^\W\d])", "", token) for token in _TOKEN.findall(text)]
    return found or whole.split()  # an answer may be a punctuation mark


def _joined(text: str) -> str:
    """Without spaces, so that e-mail is email and 5km is 5 km, except between two numbers."""
    return re.sub(r"(?<!\d) | (?!\d)", "", " ".join(_tokens(text)))


def _token_f1(predicted: list[str], gold: list[str]) -> float:
    shared = (Counter(predicted) & Counter(gold)).total()
    return 200.0 * shared / (len(predicted) + len(gold)) if shared else 0.0
