"""`raybias corpus`."""

import typer

from raybias.cli.corpus import contents, questions, sources

app = typer.Typer(help="Build, inspect and export corpora.", no_args_is_help=True, rich_markup_mode=None)
app.command("import")(sources.import_)
app.command("squad")(sources.squad)
app.command("wiki")(sources.wiki)
app.command("synthlang")(sources.synthlang)
app.command("synthid")(sources.synthid)
app.command("generate")(questions.generate)
app.command("sheet")(questions.sheet)
app.command("filter")(questions.filter_)
app.command("show")(contents.show)
app.command("passages")(contents.passages)
app.command("export")(contents.export)
