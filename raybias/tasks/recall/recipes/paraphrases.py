"""The recipe `paraphrases`."""

from dataclasses import replace

from raybias.errors import InputError
from raybias.tasks.recall.hook_arguments import DocumentText, TextContext
from raybias.tasks.recall.recipes.part import BuiltIn


class Paraphrases(BuiltIn):
    """Each visit draws the document or one of the paraphrases that the corpus stores with it."""

    switch = "paraphrases"

    def text(self, documents: list[DocumentText], context: TextContext) -> list[DocumentText]:
        if not any(document.stored.paraphrases for document in documents):
            raise InputError("recipe.paraphrases: the corpus has none; see `raybias corpus generate --paraphrases`")
        return [
            replace(d, versions=[*d.versions, *(context.split(text, d.title) for text in d.stored.paraphrases)])
            for d in documents
        ]
