"""The recipe `titles`."""

from dataclasses import replace

from raybias.corpus.text.titles import written_forms
from raybias.recipes.built_in import BuiltIn
from raybias.recipes.hooks import DocumentText, Rules, TextContext


class Titles(BuiltIn):
    """Each visit writes the title in one of the forms that questions give it, which all have other tokens."""

    switch = "titles"

    def recipe_rules(self) -> Rules:
        return Rules(repeatable=True)

    def text(self, documents: list[DocumentText], context: TextContext) -> list[DocumentText]:
        return [replace(document, other_titles=_other_forms(document.title)) for document in documents]


def _other_forms(title: str) -> list[str]:
    """About half are the commonest form in quotation marks."""
    forms = written_forms(title)
    return [form for form in forms if form != title] + [f'"{forms[0]}"'] * len(forms)
