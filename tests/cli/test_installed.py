"""What someone who has only the installed package can do."""

import shutil
import subprocess
import sys
import sysconfig
from importlib.metadata import version

import yaml

from tests.commands import ROOT, run, write_lines

MAIN = "from raybias.cli import main; main()"
ANN = {"text": ["Ann"], "answer_start": [0]}


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder): path.read_bytes() for path in files}


def test_the_wheel_gives_the_examples_and_all_that_its_cluster_files_send_to_a_node(tmp_path):
    source, prefix, out = tmp_path / "source", tmp_path / "prefix", tmp_path / "mine"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "runs", "corpora"))
    offline = ["--no-deps", "--no-build-isolation", "--no-index", "--no-compile", "--ignore-installed"]
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", *offline, "--prefix", prefix, source], check=True)
    shutil.rmtree(source)
    installed = {"PYTHONPATH": sysconfig.get_path("purelib", vars={"base": prefix})}
    code = f"import raybias; assert raybias.__file__.startswith({str(prefix)!r}); {MAIN}"
    for status in (0, 2):  # the second finds the folder in use
        done = run([sys.executable, "-c", code], "examples", "--out", out, cwd=tmp_path, env=installed)
        assert done.returncode == status, done.stderr
    assert version("raybias") in run([prefix / "bin/raybias"], "--version", cwd=tmp_path, env=installed).stdout
    for name in ("examples", "experiments", "raybias"):
        assert contents(out / name) == contents(ROOT / name)
    for name in ("cluster.yaml", "examples/own-machines.yaml"):
        mounts = yaml.safe_load((out / name).read_text())["file_mounts"].values()
        assert [mount for mount in mounts if not (out / mount).exists()] == []


def test_light_commands_load_no_heavy_library_and_passages_reads_back_an_import(tmp_path):
    write_lines(tmp_path / "d.jsonl", {"title": "Noon \x1b[2J", "text": ["It is short.", "It opened in [b]Lima."]})
    write_lines(tmp_path / "q.json", {"id": "1", "context": "Ann ran.", "question": "Who?", "answers": ANN})
    write_lines(tmp_path / "p.json", {"1": "Ann"})
    commands = ["--help", "corpus import --docs d.jsonl --out c", "corpus show c", "score q.json p.json"]
    script = f"""
import sys
from raybias.cli import main
for command in {[*commands, "--version", "corpus passages c"]}:
    try:
        main(command.split())
    except SystemExit as end:
        assert end.code == 0, command
print({{"torch", "ray", "mlflow", "transformers", "spacy", "datasets", "sklearn", "matplotlib"}} & set(sys.modules))
"""
    done = run([sys.executable, "-c", script], cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    release, title, *sentences, _, heavy = done.stdout.splitlines()[-6:]
    assert release.startswith(f"raybias {version('raybias')}+")
    assert title.startswith("Noon \\x1b[2J (")
    assert (sentences, heavy) == (["   1  It is short.", "   2  It opened in [b]Lima."], "set()")


def test_a_script_that_ends_in_main_keeps_what_it_wrote(tmp_path):
    script = f"log = open('log', 'w'); log.write('kept'); cycle = lambda: log; {MAIN}"
    assert run([sys.executable, "-c", script], "--version", cwd=tmp_path).returncode == 0
    assert (tmp_path / "log").read_text() == "kept"
