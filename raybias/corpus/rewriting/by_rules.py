"""English rules that need no download: a pronoun, or "the film", becomes the subject that it stands for."""

import re
from collections.abc import Sequence

from raybias.corpus.records import Document
from raybias.corpus.rewriting.protocol import Rewrite, numbered
from raybias.corpus.text.words import subjects

_OPENING = (
    r"(?:(?:In|On|At|By|For|From|As|After|Before|During|Since|With|Until|Following|According|Although|When|While"
    r"|However|Later|Today|Then|Also|Thus|Born)\b[^,]{0,60},(?: \d{4},)? |(?:In|By|From|Since) \d{4} )?"
)
_VERB = (
    "is|was|are|were|has|had|have|can|will|would|may|became|began|won|wrote|made|took|went|gave|led|held|left|built"
    "|grew|lies|stars|follows|tells|includes|contains|remains|uses|[a-z]{2,}ed"
)
_SUBJECT = re.compile(rf"{_OPENING}(?P<subject>[^\s,;:]+(?: [^\s,;:]+){{0,7}}?)(?:,[^,]{{1,80}},)? (?P<verb>{_VERB})\b")
_PRONOUN = re.compile(rf"{_OPENING}(?P<word>(?i:he|she|it|they|his|her|its|their))\b(?!['\u2019-])")
_EMPTY_IT = re.compile(r" (?:is|was|has been|seems|appears)(?: \w+){0,2} (?:that|to|whether)\b")
_THE_KIND = re.compile(r"\b[Tt]he (?P<kind>[a-z]+)(?=['\u2019]s\b| (?:" + _VERB + r")\b|[.,])")
_DEFINITION = re.compile(
    r" (?:is|was) an? (?P<kind>[^.,;]+?)(?= (?:[a-z]+ed by|by|in|of|that|which|to|from|and)\b|[.,;])"
)
_NAME = re.compile(r"[A-Z][\w.'-]*(?: (?:[A-Z][\w.'-]*|de|van|von|of))*")
# What begins so, or holds one of those words, is a clause, or is no clearer than the pronoun.
_NO_SUBJECT = re.compile(
    r"(?i)(?:some|many|an?|if|once|when|while|because|although|though|as|since|after|before|in|on|at|by|for|from|with|to"
    r"|so|but|and|under|during|despite|[a-z]+ly|[a-z]{3,}ing)\b"
    r"|.*\b(?:he|she|it|they|we|his|her|its|their|this|that|these|those|there|which|who|what|not)\b"
)
_TRAILING_ADVERB = re.compile(r"(?: (?:also|then|later|often|now|still|never|soon|first|[a-z]{4,}ly))+$")
_ASIDE = re.compile(r" \([^()]*\)")


class Rules:
    def rewrite(self, documents: Sequence[Document]) -> list[list[Rewrite]]:
        return [numbered(_rewrite(document.sentences, document.title)) for document in documents]


def _rewrite(sentences: list[str], title: str) -> list[str]:
    topic = next(iter(subjects(title)), None)
    person = topic if topic and " " in topic and _could_be_a_person(topic) else None
    latest: dict[str, str | None] = {"person": person, "thing": topic, "several": None}
    kinds: dict[str, str] = {}  # "film" to the name of the one that a sentence has defined
    rewritten = []
    for sentence in sentences:
        plain = _ASIDE.sub("", sentence)
        rewritten.append(_name_the_kind(_name_the_pronoun(sentence, latest), kinds))
        # A title may hold a verb, or a comma, of its own.
        titled = topic and re.match(rf"(?P<subject>{re.escape(topic)}) (?P<verb>{_VERB})\b", plain)
        found = titled or _SUBJECT.match(plain)
        if not found or (_NO_SUBJECT.match(found["subject"]) and not titled):
            continue
        subject = _TRAILING_ADVERB.sub("", found["subject"])
        subject = kinds.get(subject.lower().removeprefix("the "), subject)
        several = found["verb"] in ("are", "were", "have") or (not titled and re.search(r" and |[^su]s$", subject))
        may_be_a_person = _could_be_a_person(subject) and subject not in kinds.values()
        if may_be_a_person:
            latest["person"] = subject
        if defined := _DEFINITION.match(plain, found.end("subject")):
            kinds[defined["kind"].strip().rpartition(" ")[2]] = subject
        # After a full name, "it" may be that or anything named before.
        in_doubt = may_be_a_person and " " in subject and not (several or defined or titled)
        latest["several" if several else "thing"] = None if in_doubt else subject
    return rewritten


def _could_be_a_person(subject: str) -> bool:
    return bool(_NAME.fullmatch(subject)) and not subject.startswith("The ")


def _name_the_pronoun(sentence: str, latest: dict[str, str | None]) -> str:
    found = _PRONOUN.match(sentence)
    if not found:
        return sentence
    word = found["word"].lower()
    subject = latest["thing" if word in ("it", "its") else "several" if word in ("they", "their") else "person"]
    if not subject or subject in sentence or (word == "it" and _EMPTY_IT.match(sentence, found.end())):
        return sentence
    owner = "" if word in ("he", "she", "it", "they") else "'" if subject.endswith("s") else "'s"
    return _replace(sentence, found.span("word"), subject + owner)


def _name_the_kind(sentence: str, kinds: dict[str, str]) -> str:
    for found in _THE_KIND.finditer(sentence):
        if (subject := kinds.get(found["kind"])) and subject not in sentence:
            return _replace(sentence, found.span(), subject)
    return sentence


def _replace(sentence: str, span: tuple[int, int], subject: str) -> str:
    start, end = span
    cased = re.sub("^The ", "the ", subject) if start else subject[0].upper() + subject[1:]
    return sentence[:start] + cased + sentence[end:]
