"""`raybias corpus`."""

import typer

from raybias.cli.corpus import building, inspecting, questions

app = typer.Typer(help="Build, inspect and export corpora.", no_args_is_help=True, rich_markup_mode=None)
app.command("import")(building.import_)
app.command("squad")(building.squad)
app.command("wiki")(building.wiki)
app.command("synthlang")(building.synthlang)
app.command("synthid")(building.synthid)
app.command("generate")(questions.generate)
app.command("sheet")(questions.sheet)
app.command("filter")(questions.filter_)
app.command("show")(inspecting.show)
app.command("passages")(inspecting.passages)
app.command("export")(inspecting.export)
