"""A sweep's folder: `--overwrite` and `--resume` lose nothing of the user's."""

import io
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from raybias.errors import InputError
from raybias.io.destinations import RECORD, new_folder
from raybias.io.storage import files_under, read_stored, write_json
from raybias.ray_backend.remote import client
from raybias.reporting.terminal import Terminal
from raybias.results.layout import write_manifest
from raybias.results.trials import load_trials
from raybias.studies.running import _claim_for_report
from raybias.sweep.folder import claim_for_new_sweep, claimed_folder
from raybias.sweep.outputs import hand_over
from raybias.sweep.presets import load_settings
from raybias.sweep.request import Request
from raybias.training.checkpoints import remove_checkpoints
from raybias.version import code_version
from tests.cli.test_destinations import contents, raybias

SWEEP = Path("runs/reader")
pytestmark = pytest.mark.usefixtures("released", "undrawn")


def overwrite(out, *overrides, meanwhile=lambda: None):
    settings = load_settings("laptop", overrides)
    with (
        claimed_folder(settings, Path(out), resume=False, overwrite=True) as folder,
        new_folder(claim_for_new_sweep(settings, folder, overwrite=True)) as scratch,
    ):
        meanwhile()
        write_manifest(scratch, {})


def append(path, text):
    Path(path).write_text(Path(path).read_text() + text)


def finish():
    said = io.StringIO()
    hand_over(Terminal(said), SWEEP, export=True)
    return said.getvalue()


@pytest.mark.parametrize("name", ["recall", "reader", "killed"])
def test_a_released_sweep_is_replaced_whole(name):
    overwrite(f"absent/../runs/{name}")
    assert [path.name for path in Path("runs", name).iterdir()] == ["sweep.json"]


def test_a_released_corpus_and_its_export_are_replaced():
    assert raybias("corpus export corpus --out exported-corpus --overwrite") == 0
    assert raybias("corpus synthid --people 10 --workers 0 --out corpus --overwrite") == 0
    assert raybias("corpus export corpus --out exported-corpus --overwrite") == 0


def test_a_question_added_to_a_released_export_stops_an_overwrite():
    append("exported-corpus/questions.jsonl", '{"question": "Mine?", "answer": "Yes"}\n')
    before = contents()
    assert raybias("corpus export corpus --out exported-corpus --overwrite") == 2
    assert contents() == before


@pytest.mark.parametrize("copy", ["trials/01-biased.backup", "trials/04-keep", "refits/01-biased.backup"])
def test_a_copy_of_a_trial_stops_an_overwrite_and_is_no_trial(copy):
    trials = load_trials(SWEEP)
    shutil.copytree(SWEEP / "trials/01-biased", SWEEP / copy)
    with pytest.raises(InputError, match=f"did not write .{copy}"):
        overwrite(SWEEP)
    assert load_trials(SWEEP) == trials


def test_a_refit_and_a_trial_killed_before_its_record_are_replaced():
    shutil.copytree(SWEEP / "trials/01-biased", SWEEP / "refits/01-biased", ignore=shutil.ignore_patterns("trial.json"))
    max(SWEEP.glob("trials/*/trial.json")).unlink()
    overwrite(SWEEP)
    assert files_under(SWEEP) == ["sweep.json"]


@pytest.mark.parametrize(("name", "is_old"), [("model/README.md", True), ("report.html", True), ("report.html", False)])
def test_an_edit_survives_an_overwrite_and_a_resume(name, is_old):
    if not is_old:
        finish()
    append(SWEEP / name, "my words")
    edited = (SWEEP / name).read_bytes()
    with pytest.raises(InputError, match=f"{name} was changed"):
        overwrite(SWEEP)
    for _ in range(2):
        finish()
        (SWEEP / "sweep.json").touch()  # as a resume does
        assert list(contents(SWEEP).values()).count(edited) == 1
    with pytest.raises(InputError, match="choose another --out"):
        overwrite(SWEEP)


def test_a_private_folder_stays_private():
    for name in ("model", "trials"):
        (SWEEP / name).chmod(0o700)
    overwrite(SWEEP)
    assert {path.name: path.stat().st_mode & 0o777 for path in SWEEP.glob("*/")} == {"model": 0o700, "trials": 0o700}


def test_a_reports_files_replace_only_their_own():
    line, mine = f"report {SWEEP} --files notes --overwrite", Path("notes/leaderboard.csv")
    mine.parent.mkdir()
    mine.write_text("mine")
    before = contents()
    assert (raybias(line), contents()) == (2, before)
    mine.rename("notes/other.csv")
    assert raybias(line) == raybias("report runs/recall --files notes --overwrite") == 0
    assert "shuffle" in mine.read_text()
    append(mine, "mine")
    before = contents()
    assert (raybias(line), contents()) == (2, before)


@pytest.mark.parametrize("model", ["trials/03-shuffle", "trials/03-shuffle/checkpoints/step-120"])
def test_the_sweep_around_a_trial_is_an_input(model, capfd):
    assert raybias(f"evaluate runs/recall/{model} corpus --out runs/recall/results.json --overwrite") == 2
    assert "belongs to the input" in capfd.readouterr().err


@pytest.mark.parametrize(
    "name", ["model/notes.md", "trials/01-biased/predictions/judged.jsonl", "corpus/documents/a.pdf", "tokens/x"]
)
def test_a_users_file_at_any_depth_stops_an_overwrite(name):
    (SWEEP / name).write_text("mine")
    with pytest.raises(InputError, match=f"did not write .{name}"):
        overwrite(SWEEP)


def test_a_file_added_while_the_new_sweep_is_prepared_stays():
    overwrite(SWEEP, meanwhile=lambda: (SWEEP / "model/notes.md").write_text("mine"))
    assert files_under(SWEEP) == ["model/notes.md", "sweep.json"]


@pytest.mark.parametrize("setting", ["corpus={}/corpus", "model={}/model", "search.start_with=[{{model: {}/model}}]"])
def test_a_sweep_does_not_replace_its_own_input(setting):
    with pytest.raises(InputError, match="would lose this command's input"):
        overwrite(SWEEP, setting.format(SWEEP))


def test_a_released_model_is_left_alone_by_a_resume():
    (SWEEP / "model/notes.md").write_text("mine")
    before = contents(SWEEP / "model")
    assert finish() == ""
    assert contents(SWEEP / "model") == before


def test_a_resume_replaces_the_model_only_if_it_is_outdated_and_untouched():
    model = SWEEP / "model"
    shutil.rmtree(model)
    assert finish() == ""
    card, record = (model / "README.md").read_text(), read_stored(model / RECORD, 1)
    (model / "README.md").write_text("my card")
    assert finish() == ""
    with pytest.raises(InputError, match=r"model/README\.md was changed"):
        overwrite(SWEEP)
    write_json(model / RECORD, record | {"label": "99-earlier-best"})
    assert "not the sweep's to replace" in finish()
    assert (model / "README.md").read_text() == "my card"
    (model / "README.md").write_text(card)
    assert finish() == ""
    assert read_stored(model / RECORD, 1)["label"] == record["label"]
    overwrite(SWEEP)
    assert not model.exists()


def test_a_studys_edited_table_is_kept_and_the_next_report_goes_beside_it():
    def write():
        claim = _claim_for_report(Path("studies"), "swap")
        with new_folder(claim) as scratch:
            for name in ("report.html", "table.tex"):
                (scratch / name).write_text("written")
        return claim.folder.name

    assert [write(), write()] == ["swap", "swap"]
    Path("studies/swap/table.tex").write_text("edited")
    assert [write(), write(), Path("studies/swap/table.tex").read_text()] == ["swap-2", "swap-2", "edited"]


def test_removing_checkpoints_keeps_a_users_file():
    folder = Path("runs/killed/trials/01-dar/checkpoints")
    (folder / "step-200/pytorch_model.bin").write_text("converted")
    remove_checkpoints(folder)
    assert files_under(folder) == ["step-200/pytorch_model.bin"]


@pytest.mark.parametrize("status", [0, 2])
def test_an_overwrite_on_a_cluster_keeps_what_is_added_meanwhile_and_a_refusal_keeps_all(status, monkeypatch):
    def ask(messages, forward=None):
        verb = next(iter(messages))["verb"]
        if verb == "hello":
            yield {"running": False, "news": False, "version": code_version(), "storage": "/storage", "store": "x"}
        elif verb == "follow":
            (SWEEP / "notes.md").write_text("mine")
            yield {"status": status, "error": "refused"}

    monkeypatch.setattr(client, "Head", lambda file: SimpleNamespace(ask=ask, cluster="mock", is_private=True))
    monkeypatch.setattr(client, "Tracker", lambda tracking: SimpleNamespace(uri="sqlite:///mlflow.db"))
    SWEEP.chmod(0o700)
    before, request = contents(SWEEP), Request("laptop", out=SWEEP, overwrite=True, cluster=Path("cluster.yaml"))
    if status:
        with pytest.raises(InputError, match="refused"):
            client.sweep_on_cluster(Terminal(io.StringIO()), request)
        assert contents(SWEEP) == before | {str(SWEEP / "notes.md"): b"mine"}
    else:
        client.sweep_on_cluster(Terminal(io.StringIO()), request)
        assert sorted(path.name for path in SWEEP.iterdir()) == ["notes.md", "remote.json"]
    assert SWEEP.stat().st_mode & 0o777 == 0o700
