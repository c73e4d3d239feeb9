"""Finds each question's document: by id, then by title, then by a title in its text."""

from collections.abc import Callable, Sequence
from functools import cached_property

from raybias.corpus.formats.fields import DocumentRow, QuestionRow, by_table
from raybias.corpus.text.words import TitleIndex
from raybias.documents.lines import words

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
                    advice = "rename or remove one" if document.file else 'give each its own "id"'
                    raise document.error(f'the document "{document.id}" is already at {there}; {advice}')
                self._ids[document.id] = (number, place)
                self._titles.setdefault(document.title, []).append((number, place))
        for number, group in enumerate(groups):
            for name in group[0].file:
                whole = (number, None if group[1:] else 0)
                self._ids.setdefault(name, whole)
                self._titles[name] = [link for link in self._titles.get(name, ()) if link[0] != number] + [whole]

    def take_subjects(self, asked: Sequence[QuestionRow], note: Callable[[str], None]) -> None:
        """A column such as "Subject" gives titles if all of it does. Otherwise it only groups the questions."""
        for table, rows in by_table(question for question in asked if question.subject and not question.title).items():
            if other := next((row for row in rows if len(self._titled(row.subject or "")) != 1), None):
                note(f'{table}: "{other.subject}" is not one document\'s title, so its column is not read as titles')
            for row in () if other else rows:
                row.title = row.subject

    def find(self, question: QuestionRow) -> Link | None:
        if question.document_id in self._ids and not self._is_shared_file_name(question.document_id):
            return self._ids[question.document_id]
        if not question.names_document:
            return self._mentioned(question.text)
        name = question.title or question.document_id or ""
        matches = self._titled(name) or self._in_folders(name)
        if len(matches) > 1:
            documents = [self._document(match) for match in matches[:2]]
            places = " and ".join(document.where for document in documents)
            example = documents[0].id if matches[0][1] is not None else documents[0].file[0]
            raise question.error(f'"{name}" is the title at {places}; add a "document_id", such as {example}')
        if not matches:
            kind, name = ("id", question.document_id) if question.document_id else ("title", name)
            raise question.error(f'no document has the {kind} "{name}"; correct it, or rename its column')
        return matches[0]

    def _titled(self, name: str) -> list[Link]:
        return self._titles.get(name) or self._in_any_case.get(name.casefold(), [])

    def _in_folders(self, name: str) -> list[Link]:
        """The files whose name is this one after some folders."""
        files = (group[0].file for group in self._groups)
        return [self._ids[file[0]] for file in files if any(own.endswith(f"/{name}") for own in file)]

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
