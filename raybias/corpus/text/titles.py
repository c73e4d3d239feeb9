"""The forms in which people write a document's title."""

import regex

from raybias.corpus.records import UNDER, Document
from raybias.corpus.text.words import occurrences, spaced, subjects


def written_forms(title: str) -> list[str]:
    """Without a bracketed suffix, as it stands, and in other letter case. The commonest comes first."""
    name = ", ".join(subjects(title)) or title
    return list(dict.fromkeys([name, title, name.lower(), name.title()]))


def naming_its_subject(question: str, document: Document) -> str:
    """Adds the title of a document that is about one named thing, as an encyclopedia's article is.

    "Who directed it?" could be on any film. A question on a passage of a longer file needs no title.
    """
    name = written_forms(document.title)[0]
    if UNDER in document.title or not occurrences(name, document.sentences[0]) or spaced(name) in spaced(question):
        return question
    if not question.isascii() or not question.endswith("?"):  # "in" is English
        return f"{name}: {question}"
    named, pronouns = regex.subn(r"\bit\b(?!')", lambda _: name, question, count=1)
    return named if pronouns else f"{question.rstrip('?')} in {name}?"


def quoting(question: str, title: str) -> str:
    """With quotation marks around its first mention of the title."""
    name = written_forms(title)[0]
    start = next(iter(occurrences(name, question)), None)
    if start is None or question[:start].endswith('"'):
        return question
    return f'{question[:start]}"{name}"{question[start + len(name) :]}'
