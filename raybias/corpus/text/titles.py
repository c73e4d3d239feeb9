"""The forms in which people write a document's title."""

from collections import Counter
from collections.abc import Callable

import regex

from raybias.corpus.records import UNDER, Corpus, Document
from raybias.corpus.text.words import occurrences, short_title, spaced, subjects

_QUOTATION_MARK = regex.compile(r"\p{Quotation_Mark}")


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


def form_in_questions(corpus: Corpus) -> Callable[[str], str]:
    """Writes a title as most training questions do: with or without its bracketed suffix and quotation marks.

    Each form has other tokens, and a small model does not see that they name the same thing.
    """
    titles, shortened, marks = {d.id: d.title for d in corpus.documents}, 0, Counter[tuple[str, str]]()
    for question in corpus.questions_in("train"):
        title, text = titles.get(question.document_id or "", ""), question.text
        name = next((form for form in (title, short_title(title)) if form and occurrences(form, text)), None)
        if name:
            start = occurrences(name, text)[0]
            around = text[start - 1 : start], text[start + len(name) :][:1]
            marks[around if all(map(_QUOTATION_MARK.match, around)) else ("", "")] += 1
            shortened += (name != title) - (name != short_title(title))
    before, after = max(marks, key=marks.__getitem__, default=("", ""))
    return lambda title: f"{before}{short_title(title) if shortened > 0 else title}{after}"
