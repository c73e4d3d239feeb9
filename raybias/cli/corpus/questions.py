"""`raybias corpus generate`, `sheet` and `filter`."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Any

import typer

from raybias.cli import options as common
from raybias.cli.consent import Endpoint, Yes, get_consent
from raybias.cli.options import Folder, Out, Overwrite, Pipeline, Seed, Workers
from raybias.corpus.default_models import AUTO
from raybias.corpus.text.language import corpus_language, encoder_for
from raybias.errors import InputError, RunError
from raybias.io.destinations import claim_file, holds
from raybias.io.storage import typed_location
from raybias.reporting.terminal import Terminal

_AS_IMPORTED = "Of the split by document. [default: as at the import]"


def generate(
    source: Annotated[str, typer.Argument(metavar="PATH", help="A corpus, or documents to import first.")],
    out: Out,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="The endpoint's model. [default: none, and a local writer]")
    ] = None,
    endpoint: Endpoint = None,
    writer: Annotated[
        str | None, typer.Option(metavar="NAME", help="A local language model. [default: SmolLM2-360M-Instruct]")
    ] = None,
    reader: Annotated[
        str | None, typer.Option(metavar="NAME", help="Must find each answer of the writer. [default: tinyroberta]")
    ] = None,
    wordings: Annotated[
        int | None, typer.Option(min=1, max=64, help="That the writer draws for each fact. [default: 4]")
    ] = None,
    blanks: Annotated[bool, typer.Option("--blanks", help="Blank out a word of each sentence, with no model.")] = False,
    paraphrases: Annotated[int, typer.Option(min=0, max=100, help="To ask for, of each document.")] = 0,
    split_sentences: Annotated[bool, typer.Option("--split-sentences", help="Let the model cut sentences.")] = False,
    concurrency: Annotated[int, typer.Option(min=1, max=256, help="Most calls under way at once.")] = 4,
    max_tokens: Annotated[int, typer.Option(min=1, help="Of a reply; a reasoning model needs thousands.")] = 100,
    timeout: Annotated[int, typer.Option(min=1, help="Seconds to wait for a reply.")] = 120,
    cache: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For what models write. [default: ~/.cache/raybias]")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the calls and tokens, and stop.")] = False,
    yes: Yes = False,
    language: Annotated[str | None, typer.Option(metavar="CODE", help="[default: the corpus's, or en]")] = None,
    pipeline: Pipeline = None,
    encoding: common.Encoding = None,
    allow_omissions: common.AllowOmissions = False,
    val_share: Annotated[float | None, typer.Option(help=_AS_IMPORTED)] = None,
    test_share: Annotated[float | None, typer.Option(help=_AS_IMPORTED)] = None,
    seed: Annotated[int | None, typer.Option(help=_AS_IMPORTED)] = None,
    workers: Workers = None,
    overwrite: Overwrite = False,
) -> None:
    """Write questions on each sentence: with a small local model, through an endpoint, or as blanks."""
    from raybias.corpus.default_models import WRITER
    from raybias.corpus.importer import Importer
    from raybias.corpus.questions.cloze import GENERATOR
    from raybias.corpus.questions.endpoint import Chat
    from raybias.corpus.questions.generator import KEPT, ModelWriter, with_questions, write_clozes
    from raybias.corpus.splits import SplitShares
    from raybias.corpus.store import MANIFEST, load_corpus, read_manifest
    from raybias.corpus.text.sentences import Splitter
    from raybias.io.cache import default_cache
    from raybias.pretrained.question_writer import write_questions
    from raybias.ray_backend.data import spread
    from raybias.reporting.corpus_view import listed

    if not model and (endpoint or paraphrases or split_sentences):
        raise InputError("--endpoint, --paraphrases and --split-sentences need --model")
    local = {name: value for name, value in {"writer": writer, "reader": reader, "wordings": wordings}.items() if value}
    if sum(map(bool, (model, blanks, local))) > 1:
        raise InputError("choose one way of writing questions: --model, --blanks, or --writer and its options")
    with common.writing_to(out, overwrite, [source]) as (terminal, claim):
        place = typed_location(source)
        earlier = read_manifest(place)["source"] if "://" in source or holds(place, MANIFEST) else None
        known = earlier or {"files": [place.name]}
        flags = {"val_share": val_share, "test_share": test_share, "seed": seed}
        chosen = {name: known.get(name) if value is None else value for name, value in flags.items()}
        shares = common.from_flags(SplitShares, **{name: value for name, value in chosen.items() if value is not None})
        splitter = Splitter(language or known.get("language", "en"), pipeline or known.get("pipeline"))
        importer = Importer(
            splitter=splitter,
            mapper=spread(workers),
            note=common.noting(terminal),
            encoding=encoding,
            allow_omissions=allow_omissions,
        )
        corpus = importer.run([source]) if earlier is None else load_corpus(place)
        if (
            not (model or blanks or (writer and reader))
            and corpus_language(replace(corpus, language=splitter.language)) != "en"
        ):
            if writer or reader:
                raise InputError("the default --writer and --reader know only English, and the text is not; name both")
            terminal.say("The local writer knows only English, so the questions are blanks; see --writer and --model.")
            blanks = True
        generator = model or (GENERATOR if blanks else Path(writer or WRITER).name)
        if model:
            chat = Chat(model, endpoint, cache or default_cache(), concurrency, timeout)
            remote = ModelWriter(chat, split_sentences, paraphrases, max_tokens)
            if not _agreed(terminal, chat, chat.estimate(remote.asks(corpus)), dry_run, yes):
                return
            written, report = remote.write(corpus, shares, common.progress(terminal, "replies"))
        elif dry_run:
            terminal.say(f"No calls: {generator} questions for {corpus.summary()['sentences']:,} sentences are free.")
            return
        elif not blanks:
            terminal.say(
                f"Writing questions with {generator}: a few seconds a sentence on a CPU. --blanks needs no model."
            )
            options: dict[str, Any] = {"on_progress": common.progress(terminal, "sentences"), "cache": cache, **local}
            pairs = write_questions(corpus.documents, mapper=spread(workers), **options)
            by_sentence: list[Any] = [own or ["that the reader could not answer"] for some in pairs for own in some]
            written, report = with_questions(corpus, by_sentence, generator, shares)
        else:
            written, report = write_clozes(
                corpus, shares, splitter, spread(workers), None if earlier is None else place
            )
        for kind, counts in report.items():
            rejected = listed({cause: count for cause, count in counts.most_common() if cause != KEPT})
            terminal.say(
                f"{kind.capitalize()}: kept {counts[KEPT]:,} of {counts.total():,}" + f"; {rejected}" * bool(rejected)
            )
        if not any(counts[KEPT] for kind, counts in report.items() if kind != "sentence splits"):
            hint = "; if replies were cut off, raise --max-tokens" * bool(model)
            raise RunError(f"no new question could be kept, so nothing is written{hint}")
        terminal.say()
        step = {"generator": generator, "report": report, **shares.model_dump()}
        settings = {"language": splitter.language, "pipeline": splitter.pipeline}
        common.save_and_show(terminal, written, claim, _after(known | settings, step))


def sheet(
    folder: Folder,
    out: Annotated[Path, typer.Option(metavar="FILE.xlsx", help="The spreadsheet to write.")],
    size: Annotated[int, typer.Option(min=1, max=100_000, help="How many questions to draw.")] = 500,
    seed: Seed = 0,
) -> None:
    """Export a sample of questions for you to label, for `filter --labels`."""
    from raybias.corpus.questions.label_sheet import write_sheet
    from raybias.corpus.store import load_corpus

    if out.suffix.lower() != ".xlsx":
        raise InputError(f"{out}: the sheet is an .xlsx file, since a spreadsheet would rewrite the cells of a CSV")
    claim = claim_file(out, advice=", since this one may hold your labels")
    count = write_sheet(load_corpus(typed_location(folder)), claim, size, seed)
    Terminal().say(
        f'Wrote {count:,} questions to {out}. Under "valid", type yes if a question is about its subject, its sentence '
        "answers it, and the answer is not the subject's name; else no."
    )


def filter_(
    folder: Folder,
    out: Out,
    labels: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A labelled sheet. [default: rank by rules and similarity]")
    ] = None,
    keep: Annotated[float, typer.Option(help="The share of questions to keep.")] = 0.6,
    encoder: Annotated[str, typer.Option(metavar="NAME", help="A sentence-transformers model.")] = AUTO,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Keep the best share of the questions."""
    from raybias.corpus.questions.filters import FOLDS, filter_questions
    from raybias.corpus.questions.label_sheet import read_labels
    from raybias.corpus.store import load_corpus, read_manifest

    if not 0 < keep <= 1:
        raise InputError(f"--keep: should be a share above 0 and up to 1, not {keep:g}")
    with common.writing_to(out, overwrite, [folder, labels]) as (terminal, claim):
        corpus, earlier = load_corpus(typed_location(folder)), read_manifest(typed_location(folder))["source"]
        known = read_labels(corpus, labels, common.noting(terminal)) if labels else None
        encoder = encoder_for(corpus_language(corpus)) if encoder == AUTO else encoder
        kept, found = filter_questions(corpus, keep, encoder, known, seed)
        before, after = corpus.summary()["by_position"], kept.summary()["by_position"]
        shares = ", ".join(f"{after.get(group, 0) / count:.0%} at {group}" for group, count in before.items())
        terminal.say(f"Kept {len(kept.questions):,} of {len(corpus.questions):,} questions: {shares}")
        terminal.say(
            f"Precision, by {FOLDS}-fold cross-validation on {found.labels:,} labels: {found.value:.1%} "
            f"[{found.low:.1%}, {found.high:.1%}], from {found.before:.1%} unfiltered\n"
            if found
            else "Ranked by rules and similarity. Without --labels, the precision is unknown.\n"
        )
        step = {"filter": encoder, "keep": keep, "seed": seed, "precision": found and asdict(found)}
        common.save_and_show(terminal, kept, claim, _after(earlier, step))


def _after(source: dict[str, Any], step: dict[str, Any]) -> dict[str, Any]:
    return source | {"steps": [*source.get("steps", ()), step]}


def _agreed(terminal: Terminal, chat: Any, cost: Any, dry_run: bool, yes: bool) -> bool:
    terminal.say(
        f"{cost.calls:,} call(s) to {chat.model} at {chat.endpoint}: about {cost.tokens_in:,} tokens in, and at most "
        f"{cost.most_tokens_out:,} out. {cost.cached:,} more are answered from the cache."
    )
    if cost.calls and not dry_run:
        get_consent(terminal, chat, yes, ask_always=True)
    return not dry_run
