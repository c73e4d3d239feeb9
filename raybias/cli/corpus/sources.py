"""`raybias corpus import`, `squad`, `wiki`, `synthlang` and `synthid`."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from raybias.cli import options
from raybias.cli.options import Language, Out, Overwrite, Pipeline, Seed, TestShare, ValShare, Workers
from raybias.corpus.default_models import AUTO
from raybias.corpus.records import SPLITS, Split
from raybias.errors import InputError

People = Annotated[int, typer.Option(help="How many people, and so documents.")]
HeldOut = Annotated[int | None, typer.Option(help="People in that split. [default: a tenth]")]
_DUMP_ARTICLES = 1000


def _paths(text: str) -> Any:
    return typer.Option(metavar="PATH", parser=os.path.expanduser, help=f"{text} May repeat.")


def import_(
    out: Out,
    docs: Annotated[list[str] | None, _paths("A folder, a zip file, a file of prose, a table, or hf:DATASET.")] = None,
    questions: Annotated[list[str] | None, _paths("A table of questions and answers, to be split.")] = None,
    val_questions: Annotated[list[str] | None, _paths("Questions that form the val split.")] = None,
    test_questions: Annotated[list[str] | None, _paths("Questions that form the test split.")] = None,
    published: Annotated[
        str | None, typer.Option(metavar="NAME|DIR", help="wiki2023_plus, synthetic_language, or a folder of either.")
    ] = None,
    column: Annotated[
        list[str] | None, typer.Option(metavar="FIELD=NAME", help="Your name for a column: text=Body. May repeat.")
    ] = None,
    passage_words: Annotated[int, typer.Option(min=10, help="Longer files of prose are cut into passages.")] = 200,
    encoding: options.Encoding = None,
    allow_omissions: options.AllowOmissions = False,
    language: Language = "en",
    pipeline: Pipeline = None,
    encoder: Annotated[
        str,
        typer.Option(metavar="NAME", help="Locates answers by similarity. auto knows the language; none locates none."),
    ] = AUTO,
    val_share: ValShare = 0.1,
    test_share: TestShare = 0.1,
    seed: Seed = 0,
    workers: Workers = None,
    overwrite: Overwrite = False,
) -> None:
    """Build a corpus from your documents, and your questions if you have some."""
    from raybias.corpus.formats.fields import column_names
    from raybias.corpus.formats.published import find_published
    from raybias.corpus.importer import Importer
    from raybias.corpus.splits import SplitShares
    from raybias.corpus.text.language import corpus_language, encoder_for
    from raybias.corpus.text.sentences import Splitter
    from raybias.ray_backend.data import spread

    shares = options.from_flags(SplitShares, val_share=val_share, test_share=test_share, seed=seed)
    by_split: dict[Split | None, list[str] | None] = {None: questions, "val": val_questions, "test": test_questions}
    asked = [(path, split) for split, paths in by_split.items() for path in paths or ()]
    if bool(docs) == bool(published) or (published and asked):
        raise InputError("give --docs with any questions, or --published alone")
    inputs = [*(docs or ()), *(path for path, _ in asked), published]
    with options.writing_to(out, overwrite, inputs) as (
        terminal,
        claim,
    ):
        found = find_published(published) if published else None
        if found:
            docs, asked = [str(found.documents)], [(str(path), split) for path, split in found.questions]
        similar, splitter = None if encoder.lower() == "none" else encoder, Splitter(language, pipeline)
        names, note = column_names(column or ()), options.noting(terminal)
        importer = Importer(shares, splitter, similar, names, passage_words, spread(workers), note, encoding)
        corpus = replace(importer, allow_omissions=allow_omissions).run(docs or (), asked)
        files = [Path(path).name for path in [*(docs or ()), *(path for path, _ in asked)]]
        similar = encoder_for(corpus_language(replace(corpus, language=language))) if similar == AUTO else similar
        source = {"files": files, "language": language, "pipeline": pipeline, "encoder": similar, **shares.model_dump()}
        source |= {"published": True} if found else {}
        options.save_and_show(terminal, replace(corpus, synthetic=bool(found and found.synthetic)), claim, source)


def wiki(
    out: Out,
    category: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Such as '2023 films'. May repeat.")
    ] = None,
    depth: Annotated[int, typer.Option(min=0, help="Levels of subcategories to enter.")] = 0,
    endpoint: Annotated[
        str | None, typer.Option(metavar="URL", help="A wiki's api.php. [default: the English Wikipedia's]")
    ] = None,
    contact: Annotated[str | None, typer.Option(help="Your e-mail address or URL, for the User-Agent.")] = None,
    dump: Annotated[
        str | None, typer.Option(metavar="SOURCE", help="In place of a category: hf:wikimedia/wikipedia:20231101.en.")
    ] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help=f"Most articles. [default: all of a category, {_DUMP_ARTICLES} of a dump]")
    ] = None,
    language: Language = "en",
    pipeline: Pipeline = None,
    workers: Workers = None,
    overwrite: Overwrite = False,
) -> None:
    """Collect the lead sections of a category's articles, or of a dump's."""
    from raybias.corpus.importer import Importer
    from raybias.corpus.text.sentences import Splitter
    from raybias.corpus.wiki import WIKIPEDIA, Wiki, dump_leads
    from raybias.ray_backend.data import spread

    if bool(category) == bool(dump) or (dump and (depth or endpoint)):
        raise InputError("give --category with any --depth and --endpoint, or --dump")
    with options.writing_to(out, overwrite, [dump]) as (terminal, claim):
        splitter, note = Splitter(language, pipeline), options.noting(terminal)
        splitter.nlp  # noqa: B018  (a mistyped language is refused before the collecting)
        if dump:
            rows, source = dump_leads(dump, limit or _DUMP_ARTICLES, note), {"dump": Path(dump).name}
        else:
            rows = Wiki(endpoint or WIKIPEDIA, contact).leads(category or [], depth, limit, note)
            source = {"wiki": endpoint or WIKIPEDIA, "categories": category, "depth": depth}  # type: ignore[dict-item]
        corpus = Importer(splitter=splitter, mapper=spread(workers)).build([[row] for row in rows])
        options.save_and_show(terminal, corpus, claim, source | {"language": language, "pipeline": pipeline})


def synthlang(
    people: People,
    out: Out,
    seed: Seed = 0,
    facts: Annotated[int, typer.Option(help="Languages, and so sentences, for each person.")] = 5,
    languages: Annotated[int, typer.Option(help="How many languages to draw from.")] = 363,
    yes_no: Annotated[bool, typer.Option("--yes-no", help="Ask of a true and a false statement of each fact.")] = False,
    val_people: HeldOut = None,
    test_people: HeldOut = None,
    workers: Workers = None,
    overwrite: Overwrite = False,
) -> None:
    """Invent people and the languages they speak."""
    from raybias.corpus.synthetic.synthlang import SynthLang

    sizes = {"people": people, "facts": facts, "val_people": val_people, "test_people": test_people}
    _invent(
        options.from_flags(SynthLang, **sizes, languages=languages, yes_no=yes_no, seed=seed), out, workers, overwrite
    )


def synthid(
    people: People,
    out: Out,
    seed: Seed = 0,
    facts: Annotated[int, typer.Option(help="Ids, and so sentences, for each person.")] = 10,
    val_people: HeldOut = None,
    test_people: HeldOut = None,
    workers: Workers = None,
    overwrite: Overwrite = False,
) -> None:
    """Invent people and their random ids."""
    from raybias.corpus.synthetic.synthid import SynthId

    sizes = {"people": people, "facts": facts, "val_people": val_people, "test_people": test_people}
    _invent(options.from_flags(SynthId, **sizes, seed=seed), out, workers, overwrite)


def _invent(settings: Any, out: str, workers: int | None, overwrite: bool) -> None:
    from raybias.corpus.store import read_manifest
    from raybias.corpus.synthetic.people import save_people
    from raybias.ray_backend.data import spread
    from raybias.reporting.corpus_view import show_summary

    with options.writing_to(out, overwrite) as (terminal, claim):
        save_people(settings, claim, spread(workers))
        show_summary(terminal, read_manifest(claim.folder))
        terminal.say(f"\nWrote {claim.folder}")


def squad(
    train: Annotated[Path, typer.Option(metavar="FILE", help="SQuAD 1.1 or 2.0, the hub's flat layout, or MRQA.")],
    out: options.Out,
    val: Annotated[Path | None, typer.Option(metavar="FILE", help="[default: articles held out from --train]")] = None,
    test: Annotated[Path | None, typer.Option(metavar="FILE", help="[default: articles held out from --train]")] = None,
    val_share: Annotated[float, typer.Option(help="Share of articles for val, unless val is given.")] = 0.1,
    test_share: Annotated[float, typer.Option(help="Share of articles for test, unless test is given.")] = 0.1,
    seed: options.Seed = 0,
    language: options.Language = "en",
    pipeline: options.Pipeline = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Build a reader's corpus from questions that come with their paragraphs."""
    from raybias.corpus.extractive import build_corpus
    from raybias.corpus.splits import SplitShares
    from raybias.corpus.text.sentences import Splitter

    shares = options.from_flags(SplitShares, val_share=val_share, test_share=test_share, seed=seed)
    files = {split: path for split, path in zip(SPLITS, (train, val, test), strict=True) if path}
    with options.writing_to(out, overwrite, files.values()) as (terminal, claim):
        corpus = build_corpus(files, shares, Splitter(language, pipeline), options.noting(terminal))
        source = {"files": [path.name for path in files.values()], "language": language, "pipeline": pipeline}
        options.save_and_show(terminal, corpus, claim, source | shares.model_dump())
