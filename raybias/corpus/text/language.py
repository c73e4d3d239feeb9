"""Finds out whether a corpus is English, since raybias's default models know no other language."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

import regex

from raybias.corpus.default_models import ENCODER, MULTILINGUAL_ENCODER
from raybias.corpus.records import Corpus
from raybias.errors import InputError

_MOST_TEXTS, _CHARACTERS = 200, 2000  # that are looked at, and of each
_SURE = 0.9
_FOREIGN_SHARE = 0.25  # of the characters, from which a corpus does not count as English


def language_of(texts: Sequence[str], declared: str = "en") -> str:
    """Nobody has to declare English, so that is checked. Code, tables and names are no sign of another language."""
    if not declared.startswith("en"):
        return declared
    sizes = Counter[str]()
    for text in (text[:_CHARACTERS] for text in texts[:: max(1, len(texts) // _MOST_TEXTS)]):
        language, chance = _identifier().classify(text)
        sizes[language if _in_another_script(text) or (chance >= _SURE and _is_prose(text)) else "en"] += len(text)
    foreign = [language for language, _ in sizes.most_common() if language != "en"]
    return foreign[0] if foreign and sizes["en"] <= (1 - _FOREIGN_SHARE) * sizes.total() else "en"


def corpus_language(corpus: Corpus) -> str:
    return language_of([document.text for document in corpus.documents], corpus.language)


def encoder_for(language: str) -> str:
    return ENCODER if language == "en" else MULTILINGUAL_ENCODER


def require_english(corpus: Corpus, what: str) -> None:
    """`what` says which part knows only English, and what to do."""
    import pycountry

    if (code := corpus_language(corpus)) != "en":
        known = pycountry.languages.get(alpha_2=code) or pycountry.languages.get(alpha_3=code)
        raise InputError(f"the text is in {known.name if known else code}, and {what}")


def _in_another_script(text: str) -> bool:
    return 2 * len(regex.findall(r"[\p{L}--\p{Latin}]", text, regex.V1)) > len(regex.findall(r"\p{L}", text))


def _is_prose(text: str) -> bool:
    """Mostly plain words, and many of them in lower case, which a program or a list of names has not."""
    words, pieces = regex.findall(r"(?<!\S)\p{L}+(?=[,.;:?!]?(?:\s|$))", text), len(text.split())
    return 2 * len(words) > pieces and 3 * sum(map(str.islower, words)) > pieces


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
