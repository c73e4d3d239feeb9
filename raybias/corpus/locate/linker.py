"""Finds each question's document: by id, then by title, then by a title in its text."""

from collections.abc import Sequence
from functools import cached_property

from raybias.corpus.formats.fields import DocumentRow, QuestionRow
from raybias.corpus.text.words import TitleIndex, words

# The number of a group of documents, which is one row or one file's passages, and the number of the
# document in it. That is None when a question names a whole file, and its answer must show the passage.
Link = tuple[int, int | None]


class Linker:
    def __init__(self, groups: Sequence[Sequence[DocumentRow]]) -> None:
        self.by_mention = 0  # questions linked by a title in their text
        self._groups = groups
        self._ids: dict[str, Link] = {}
        self._titles: dict[str, list[Link]] = {}
        for number, group in enumerate(groups):
            for place, document in enumerate(group):
                if first := self._ids.get(document.id):
                    there = self._document(first).where
                    raise document.error(f'the document "{document.id}" is already at {there}; give each its own id')
                self._ids[document.id] = (number, place)
                self._titles.setdefault(document.title, []).append((number, place))
        for number, group in enumerate(groups):
            for name in group[0].file:
                whole = (number, None if group[1:] else 0)
                self._ids.setdefault(name, whole)
                self._titles[name] = [link for link in self._titles.get(name, ()) if link[0] != number] + [whole]

    def find(self, question: QuestionRow) -> Link | None:
        if question.document_id in self._ids and not self._is_shared_file_name(question.document_id):
            return self._ids[question.document_id]
        if not question.names_document:
            return self._mentioned(question.text)
        name = question.title or question.document_id or ""
        matches = self._titles.get(name) or self._in_any_case.get(name.casefold(), [])
        if len(matches) > 1:
            places = " and ".join(self._document(match).where for match in matches[:2])
            raise question.error(f'"{name}" is the title at {places}; add a "document_id"')
        if not matches:
            kind, name = ("id", question.document_id) if question.document_id else ("title", name)
            raise question.error(f'no document has the {kind} "{name}"')
        return matches[0]

    def _mentioned(self, question: str) -> Link | None:
        link = self._ids.get(self._mentions.mentioned_in(question) or "")
        # A file's name of one word is often a common noun, as in "office.md". It must be written as a name.
        stem = self._document(link).file[1:] if link else ()
        if stem and len(words(stem[0])) == 1 and stem[0].capitalize() not in question[1:] and stem[0].islower():
            return None
        self.by_mention += link is not None
        return link

    def _is_shared_file_name(self, name: str) -> bool:
        return self._document(self._ids[name]).id != name and len(self._titles[name]) > 1

    def _document(self, link: Link) -> DocumentRow:
        return self._groups[link[0]][link[1] or 0]

    @cached_property
    def _mentions(self) -> TitleIndex:
        rows = ((d.id, d.title) for group in self._groups for d in group if not d.file or d.title not in d.file)
        return TitleIndex([*rows, *(group[0].file for group in self._groups if group[0].file)])  # type: ignore[list-item]

    @cached_property
    def _in_any_case(self) -> dict[str, list[Link]]:
        folded: dict[str, list[Link]] = {}
        for title, links in self._titles.items():
            folded.setdefault(title.casefold(), []).extend(links)
        return folded
