import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from subprocess import CompletedProcess

import pytest

from raybias.corpus.records import Corpus
from raybias.corpus.store import save_corpus
from tests import tiny
from tests.commands import HANDBOOK, RAYBIAS, ROOT, TUNE_DAR, run, write_lines


class RefusingHub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.send_response(401)
        self.send_header("X-Error-Code", "GatedRepo" if "gated" in self.path else "RepoNotFound")
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path_factory):
    """An empty model cache, and a hub that refuses everything."""
    with HTTPServer(("127.0.0.1", 0), RefusingHub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        server.asked = []
        server.environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")} | {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path_factory.mktemp("cache")),
        }
        yield server
        server.shutdown()


SWEEPS = """
import json, runpy, sys
for sys.argv[1:] in json.loads(sys.argv[1]):
    try:
        runpy.run_path({!r}, run_name="__main__")
    except SystemExit as ended:
        print(f"\\0{{ended.code}}", end="\\0")
        print(end="\\0", file=sys.stderr)
"""


def sweeps(*commands, **place):
    """Runs tune_dar.py with each list of arguments, in one new process: the hub's address is read on import."""
    done = run([sys.executable, "-c", SWEEPS.format(TUNE_DAR[1]), json.dumps(commands)], **place)
    assert done.returncode == 0, done.stderr
    shown, errors = done.stdout.split("\0"), done.stderr.split("\0")
    return [CompletedProcess(own, int(shown[2 * n + 1]), shown[2 * n], errors[n]) for n, own in enumerate(commands)]


def assert_refused(done, message, folder):
    assert done.returncode == 2, done.stderr
    (line,) = done.stderr.splitlines()
    assert line.startswith("error: ")
    assert message in line
    assert not (folder / "runs").exists()


@pytest.fixture
def refused(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda message, *arguments: assert_refused(cli(*arguments, status=2), message, tmp_path)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["training.stesp=5"], "the nearest is training.steps"),
        (["recipe.noise_ratio=1.5"], "recipe.noise_ratio: should be less than or equal to 1, not 1.5"),
        (["corpus=nowhere"], "nowhere: no such corpus folder"),
        (["corpus=~nowhere/c"], "no such corpus folder"),
        (["--preset", "nowhere.yaml"], "nowhere.yaml: no such preset or file"),
        (["--preset", "wiki2023"], "pass corpus=DIR"),
        (["model=./nowhere"], "model ./nowhere: no such folder"),
    ],
)
def test_bad_input_gets_one_message_and_status_2_before_anything_starts(arguments, message, refused):
    refused(message, "sweep", *arguments)


def test_a_model_that_the_hub_refuses_gets_one_message(hub, tmp_path):
    unknown, gated = sweeps(["model=some/unknown"], ["model=some/gated"], cwd=tmp_path, env=hub.environment)
    assert_refused(unknown, "model some/unknown: is neither a folder nor on the hub", tmp_path)
    assert_refused(gated, "model some/gated: is gated; accept its terms", tmp_path)


def test_a_corpus_too_small_to_split_is_refused(corpus, refused, tmp_path):
    save_corpus(Corpus(corpus.documents, tuple(corpus.questions_in("train"))), tmp_path / "c", {})
    refused("c: has no val questions", "sweep", "corpus=c")


def test_a_trial_larger_than_the_machine_is_refused_at_once(llama, refused):
    refused(
        "needs 1 worker(s), each with 9999 CPU(s)", "sweep", f"model={llama.name}", "resources.cpus_per_worker=9999"
    )


def test_searching_dropout_on_a_model_without_it_is_refused(refused, tmp_path):
    tiny.model("mamba", tmp_path / "m")
    refused("has no attention dropout", "sweep", "model=m")


def test_a_dry_run_prints_the_plan_and_downloads_and_writes_nothing(hub, tmp_path):
    trials = {"laptop": 12, "smoke": 6, "synthlang": 8, "wiki2023": 9}
    secret = "tracking.uri=postgresql://ann:hunter2@127.0.0.1/runs"
    plans = sweeps(*(["--preset", preset, "--dry-run", secret] for preset in trials), cwd=tmp_path, env=hub.environment)
    for preset, done in zip(trials, plans, strict=True):
        assert (done.returncode, done.stderr) == (0, "")
        assert done.stdout.startswith(f"raybias: preset {preset}, model ")
        assert f"{trials[preset]} trial(s)" in done.stdout
        assert "not in the cache" in done.stdout.split("Not checked")[1]
        assert "hunter2" not in done.stdout
    assert (hub.asked, list(tmp_path.iterdir())) == ([], [])


def test_a_dry_run_for_the_aws_cluster_picks_the_gpu_preset_and_warns_of_a_model_that_cannot_fit(hub, tmp_path):
    flags = ["--cluster", str(ROOT / "cluster.yaml"), "--dry-run"]
    plans = sweeps(flags, [*flags, "--preset", "llama2-70b"], cwd=tmp_path, env=hub.environment)
    assert [(done.returncode, done.stderr) for done in plans] == [(0, "")] * 2
    default, large = (done.stdout for done in plans)
    for expected in ("preset gpu", "8 at a time", "Tokens per trial: about ", "Memory per worker: about "):
        assert expected in default
    assert ("cannot fit" in default, "cannot fit its 45 GiB of GPU memory" in large) == (False, True)
    assert (hub.asked, list(tmp_path.iterdir())) == ([], [])


def test_a_key_in_a_storage_uri_is_refused_and_not_repeated(tmp_path):
    done = run(TUNE_DAR, "--out", "s3://ann:hunter2@bucket/runs", cwd=tmp_path)
    assert_refused(done, "keys go in AWS_ACCESS_KEY_ID", tmp_path)
    assert "hunter2" not in done.stdout + done.stderr


def test_a_corpus_survives_export_and_import(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def corpus(*arguments):
        return cli("corpus", *arguments).stdout

    corpus("synthlang", "--people", 20, "--out", "a")
    corpus("export", "a", "--out", "b")
    corpus("import", "--docs", "b/documents.jsonl", "--questions", "b/questions.jsonl", "--out", "c")
    first, second = (json.loads(corpus("show", folder, "--json")) for folder in "ac")
    expected = {
        "documents": 20,
        "sentences": 100,
        "questions": 100,
        "unlocated": 0,
        "by_position": dict.fromkeys("12345", 20),
    }
    assert {key: first[key] for key in expected} == {key: second[key] for key in expected} == expected
    assert first["by_split"] == second["by_split"]


def test_one_command_takes_a_folder_to_a_corpus_that_a_sweep_accepts(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = cli("corpus", "generate", HANDBOOK, "--blanks", "--out", "c")
    assert (done.returncode, done.stderr) == (0, "")
    for expected in ("Questions: kept 240 of 240", "Written by: 240 cloze", "Warning: too few test questions"):
        assert expected in done.stdout
    plan = cli("sweep", "corpus=c", "--dry-run")
    assert "Corpus: 40 documents, 240 questions (192 train, 24 val, 24 test)" in plan.stdout, plan.stderr


def test_a_missing_file_or_a_broken_line_writes_nothing(refused, tmp_path):
    write_lines(tmp_path / "d.jsonl", {"title": "T", "text": "One."})
    (tmp_path / "q.jsonl").write_text('{"title": "T", "question": "Q?", "answer": "One"}\n{"title": \n')
    for name, message in [("q.jsonl", "q.jsonl:2: broken JSON"), ("x.jsonl", "x.jsonl: no such file")]:
        refused(message, "corpus", "import", "--docs", "d.jsonl", "--questions", name, "--out", "runs")


def test_the_ui_says_when_there_is_nothing_to_show(tmp_path):
    assert_refused(run(RAYBIAS, "ui", cwd=tmp_path), "no MLflow database here", tmp_path)


@pytest.mark.parametrize("module", ["raybias.cli", "raybias.sweep.trial.worker"])
def test_importing_loads_no_library_that_is_not_yet_needed(module, tmp_path):
    heavy = "{'ray', 'mlflow', 'deepspeed', 'spacy', 'transformers'}"
    done = run([sys.executable, "-c", f"import sys, {module}; print({heavy} & set(sys.modules))"], cwd=tmp_path)
    assert done.stdout == "set()\n", done.stderr
