"""The recipe `rewrite`."""

from dataclasses import replace

from raybias.corpus.rewriting.protocol import text_at
from raybias.corpus.rewriting.rewriter import Name, Rewriter
from raybias.tasks.recall.hook_arguments import DocumentText, TextContext
from raybias.tasks.recall.recipes.part import BuiltIn


class Rewrite(BuiltIn):
    """A decontextualizer makes each sentence name its subject. Every sentence keeps its position."""

    switch = "rewrite"

    decontextualizer: Name = "rules"

    @property
    def text_name(self) -> str:
        return self.decontextualizer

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
