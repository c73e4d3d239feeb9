"""The manual is short and current: its links lead somewhere, its tables are today's, and its commands run."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest

from benchmarks import publish, reference
from raybias.config.settings import key_types
from raybias.version import METHOD_VERSION
from tests.commands import ROOT

DOCS = ROOT / "docs"
OPENING = [ROOT / "README.md", DOCS / "first-sweep.md"]
READ_THROUGH = [*OPENING, DOCS / "teach.md", DOCS / "concepts.md", *(DOCS / "guides").glob("*.md")]
EACH_PAGE = pytest.mark.parametrize(
    "page", [*publish.PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: str(page.relative_to(ROOT))
)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    return re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))


def leads_somewhere(link, page):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


def blocks(page):
    """The language and the text of each block of code."""
    return re.findall(r"```(\w*)\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def shell_lines(code):
    lines = (shlex.split(line, comments=True) for line in code.replace("\\\n", " ").splitlines())
    return [words for words in lines if words]


@EACH_PAGE
def test_every_link_leads_to_a_file_and_a_heading(page):
    assert [link for link in links(page) if not leads_somewhere(link, page)] == []


def test_the_index_leads_to_every_page():
    listed = {(DOCS / link.partition("#")[0]).resolve() for link in links(DOCS / "README.md")}
    assert {page.resolve() for page in DOCS.rglob("*.md")} - listed == {(DOCS / "README.md").resolve()}


def test_the_pages_that_other_files_name_exist():
    folders = [ROOT / name for name in ("raybias", "benchmarks", "examples", "experiments")]
    files = [ROOT / "Makefile", ROOT / "cluster.yaml"]
    files += [file for folder in folders for kind in ("py", "yaml", "sbatch") for file in folder.rglob(f"*.{kind}")]
    named = {name for file in files for name in re.findall(r"\bdocs/[\w/-]+\.md", file.read_text("utf-8"))}
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_the_readme_guides_and_concepts_are_under_12000_words():
    words = {page.name: len(page.read_text("utf-8").split()) for page in READ_THROUGH}
    assert sum(words.values()) < 12_000, words


@EACH_PAGE
def test_no_page_excuses_an_old_figure(page):
    text = " ".join(page.read_text("utf-8").lower().split())
    assert [phrase for phrase in ("measured with", "first release", "a rerun will differ") if phrase in text] == []


@EACH_PAGE
def test_a_table_agrees_with_its_result_file(page):
    text = page.read_text("utf-8")
    assert publish.redrawn(text) == text, "run python benchmarks/publish.py draw"


def test_every_result_file_is_shown_and_is_of_todays_method():
    shown = {found[2] for page in publish.PAGES for found in publish.TABLE.finditer(page.read_text("utf-8"))}
    assert shown == {path.stem for path in publish.RESULTS.glob("*.json")}
    assert {publish.load(name).method_version for name in shown} == {METHOD_VERSION}


@pytest.mark.parametrize("page", reference.PAGES, ids=lambda page: page.name)
def test_the_reference_is_what_the_code_says(page):
    assert page.read_text("utf-8") == reference.PAGES[page](), "run make reference"


def test_every_example_uses_only_commands_flags_and_settings_that_exist():
    commands, unknown = reference.commands(), []
    codes = [code for page in publish.PAGES for language, code in blocks(page) if language == "sh"]
    for words in (words for code in codes for words in shell_lines(code)):
        words = ["raybias", "sweep", *words[2:]] if words[:2] == ["python", "experiments/tune_dar.py"] else words
        if words[0] != "raybias":
            continue
        command = commands.get(" ".join(words[:2])) or commands[" ".join(words[:3])]
        flags = {flag for one in command.params for flag in (*one.opts, *one.secondary_opts)}
        unknown += [word for word in words if word.startswith("--") and word not in flags]
        keys = [found[1] for word in words if (found := re.match(r"(?:search\.space\.)?([a-z_.0-9]+)=", word))]
        unknown += [key for key in keys if key not in key_types()]
    assert unknown == []


@pytest.mark.slow
@pytest.mark.usefixtures("undrawn", "without_ray")
def test_the_commands_of_the_readme_and_the_first_sweep_run(cli, llama, project, monkeypatch):
    """They train a tiny model for two steps, in this process. The smoke sweep's tests start Ray and serve MLflow."""
    training = [f"model={llama.name}", "training.steps=2", "training.batch_size=4", "training.zero_stage=null"]
    training += ["evaluation.max_new_tokens=4"]
    search = ["search.trials=2", "search.start_with=[{recipe.dar: true}]", "search.confirm=false"]
    people = ["synthlang.people=6", "synthlang.val_people=1", "synthlang.test_people=2"]
    served = []
    monkeypatch.setattr("raybias.reporting.mlflow.ui.check_port", lambda port: None)
    monkeypatch.setattr("raybias.reporting.mlflow.ui.serve_ui", lambda uri, *_: served.append(uri))
    monkeypatch.setenv("XDG_CACHE_HOME", str(project / "cache"))
    (project / "examples").symlink_to(ROOT / "examples")

    def run(words):
        match words:
            case ["make", "install"] | ["source", ".venv/bin/activate"]:
                pass  # the tests run in what these make
            case ["make", "sweep"]:
                recipe = re.search(r"^sweep:.*\n\t@\$\(BIN\)/(.*) \$\(ARGS\)", (ROOT / "Makefile").read_text(), re.M)
                run(recipe[1].split())
            case ["python", script, *arguments]:
                generated = not any(one.startswith("corpus=") for one in arguments)
                monkeypatch.setattr(sys, "argv", [script, *arguments, *training, *search, *people * generated])
                with pytest.raises(SystemExit) as ended:
                    runpy.run_path(str(ROOT / script), run_name="__main__")
                assert ended.value.code == 0, words
            case ["raybias", "teach", *arguments]:
                cli("teach", *arguments, *training, "--writer", llama.name, "retrieval=false")
            case ["raybias" | ".venv/bin/raybias", *arguments]:
                cli(*arguments)
            case _:
                pytest.fail(f"this test cannot run {words}")

    for language, code in (block for page in OPENING for block in blocks(page)):
        if language == "python":
            exec(code, {})
        else:
            for words in shell_lines(code):
                run(words)
    assert len(served) == 2
    for name in ("laptop", "bakery", "first", "laptop-2"):
        assert Path("runs", name, "report.html").exists()
        assert Path("runs", name, "model", "config.json").exists()
