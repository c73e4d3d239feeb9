"""The recipe `paraphrases`."""

from dataclasses import replace

from raybias.errors import InputError
from raybias.recipes.built_in import BuiltIn
from raybias.recipes.hooks import DocumentText, Rules, TextContext


class Paraphrases(BuiltIn):
    """Each visit draws the document or one of the paraphrases that the corpus stores with it."""

    switch = "paraphrases"

    def recipe_rules(self) -> Rules:
        return Rules(repeatable=True)

    def text(self, documents: list[DocumentText], context: TextContext) -> list[DocumentText]:
        if not any(document.stored.paraphrases for document in documents):
            raise InputError("recipe.paraphrases: the corpus has none; see `raybias corpus generate --paraphrases`")
        return [
            replace(d, versions=[*d.versions, *(context.split(text, d.title) for text in d.stored.paraphrases)])
            for d in documents
        ]
