"""Runs the recipes' `text` hooks, and says how close the questions that they write come to the test."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

from raybias.corpus.mapper import Mapper
from raybias.corpus.records import Corpus, Question
from raybias.corpus.text.sentences import Splitter
from raybias.errors import InputError
from raybias.reporting.verdict import OVERLAP
from raybias.scoring.answers import exact_match, f1
from raybias.tasks.recall.hook_arguments import DocumentText, TextContext
from raybias.tasks.recall.recipes.part import RecipePart, overriding


def training_text(
    corpus: Corpus,
    parts: Sequence[RecipePart],
    note: Callable[[str], None],
    questions: Sequence[Question] = (),
    mapper: Mapper = map,
) -> list[DocumentText]:
    """`questions` are those that are trained on."""
    documents = [DocumentText(document, document.title, document.sentences) for document in corpus.documents]
    splitter = cache(lambda: Splitter(**corpus.splitting))
    context = TextContext(
        lambda text, title: [text[start:end] for start, end in splitter().spans(text, title)], note, questions, mapper
    )
    for part in overriding(parts, "text"):
        documents = list(part.text(documents, context))
        hook = f"recipe.custom: {type(part).__name__}.text"
        if [getattr(document, "stored", None) for document in documents] != list(corpus.documents):
            raise InputError(f"{hook} must return every document, in order; change one with dataclasses.replace")
        for document in documents:
            if not all(own and not isinstance(own, str) for own in (document.sentences, *document.versions)):
                raise InputError(f'{hook} must give document "{document.stored.id}" a list of at least one sentence')
    return documents


def overlap_with_the_test(corpus: Corpus, taught: Mapping[str, set[str]]) -> str:
    """`taught` holds the answers of the written questions, by document."""
    tested = [(question, taught.get(question.document_id or "", ())) for question in corpus.questions_in("test")]
    nearest = [max((f1(one, question.answers) for one in answers), default=0.0) for question, answers in tested]
    same = sum(any(exact_match(one, question.answers) for one in answers) for question, answers in tested)
    return (
        f"{OVERLAP}, so publish these scores apart from other recipes': {same:,} of {len(tested):,} test questions "
        f"({same / len(tested):.0%}) share their answer with a written one on their document, "
        f"and the nearest written answers would score {sum(nearest) / len(tested):.0f} F1"
    )
