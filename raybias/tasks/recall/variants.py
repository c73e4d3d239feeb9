"""The corpus as one trial reads it: with its sentences rewritten, or two of them swapped."""

from collections.abc import Sequence
from dataclasses import replace

from raybias.corpus.records import Corpus, Document, join_sentences
from raybias.corpus.rewriting.rewriter import Rewriter


def rewritten(corpus: Corpus, rewriter: Rewriter) -> Corpus:
    """Every sentence keeps its position."""
    documents = []
    for document, rewrites in zip(corpus.documents, rewriter.rewrite(corpus.documents), strict=True):
        sentences = [
            " ".join(rewrite.text for rewrite in rewrites if rewrite.position == position) or sentence
            for position, sentence in enumerate(document.sentences, start=1)
        ]
        documents.append(_holding(document, sentences))
    return replace(corpus, documents=tuple(documents))


def swapped(corpus: Corpus, k: int) -> Corpus:
    """Each first sentence trades places with the k-th, or with the last of a shorter document. Questions follow."""
    if k == 1:
        return corpus
    partners = {document.id: min(k, len(document.spans)) for document in corpus.documents}
    documents = []
    for document in corpus.documents:
        sentences, other = document.sentences, partners[document.id] - 1
        sentences[0], sentences[other] = sentences[other], sentences[0]
        documents.append(_holding(document, sentences))
    questions = []
    for question in corpus.questions:
        # Where the sentence of a question with no document went, nobody knows.
        partner = partners.get(question.document_id or "")
        moves = {1: partner, partner: 1}
        position = moves.get(question.position, question.position) if partner else None
        questions.append(replace(question, position=position, span=None))
    return replace(corpus, documents=tuple(documents), questions=tuple(questions))


def _holding(document: Document, sentences: Sequence[str]) -> Document:
    text, spans = join_sentences(list(sentences))
    return replace(document, text=text, spans=spans)
