"""The recipe `rewrite`."""

from dataclasses import replace

from raybias.corpus.rewriting.protocol import text_at
from raybias.corpus.rewriting.rewriter import Name, Rewriter
from raybias.recipes.built_in import BuiltIn
from raybias.recipes.hooks import DocumentText, Rules, TextContext


class Rewrite(BuiltIn):
    """A decontextualizer makes each sentence name its subject. Every sentence keeps its position."""

    switch = "rewrite"

    decontextualizer: Name = "rules"
    """What rewrites the sentences."""

    def recipe_rules(self) -> Rules:
        by_rules = self.decontextualizer == "rules"
        return Rules(
            english_only="the rules of recipe.rewrite know only English; name another recipe.decontextualizer"
            * by_rules,
            slow_step="the decontextualizer" * (not by_rules),
            repeatable=by_rules or self.decontextualizer == "none",  # a file or a model may change under its name
        )

    def text(self, documents: list[DocumentText], context: TextContext) -> list[DocumentText]:
        rewriter, rewritten = Rewriter(self.decontextualizer, note=context.note), []
        for document, rewrites in zip(documents, rewriter.rewrite([d.document for d in documents]), strict=True):
            sentences = [
                text_at(rewrites, position) or sentence for position, sentence in enumerate(document.sentences, start=1)
            ]
            rewritten.append(replace(document, sentences=sentences))
        before, after = ([sentence for d in some for sentence in d.sentences] for some in (documents, rewritten))
        changed = sum(old != new for old, new in zip(before, after, strict=True))
        note = f"recipe.rewrite by {self.decontextualizer} changes {changed:,} of {len(after):,} sentences"
        lost = f"; {rewriter.rejected:,} more lost a name or a number, and stay as they were"
        context.note(note + lost * bool(rewriter.rejected))
        return rewritten
