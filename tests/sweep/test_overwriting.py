"""A sweep's folder: `--overwrite` and `--resume` lose neither the user's files nor a sweep that nothing replaces."""

import io
import shutil
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace

import pytest

from raybias import InProcessExecutor, InputError, RunError, load_sweep, run_sweep
from raybias.io.destinations import new_folder
from raybias.io.file_record import FileRecord
from raybias.io.storage import files_under
from raybias.ray_backend.remote import client
from raybias.reporting.terminal import Terminal
from raybias.studies.driver import _claim_for_report
from raybias.sweep.request import Request
from raybias.training.checkpoint_files import remove_checkpoints
from raybias.version import code_version
from tests.io.test_destinations import contents, raybias
from tests.sweep.scripted import Scripted, raising

SWEEP = Path("runs/sweep")
pytestmark = pytest.mark.usefixtures("earlier", "undrawn", "untracked")


@pytest.fixture(scope="module")
def _trained(llama, synthetic_folder, tmp_path_factory):
    settings = {"model": llama.name, "corpus": synthetic_folder, "search.trials": 2, "training.steps": 3}
    with chdir(folder := tmp_path_factory.mktemp("trained")):
        run_sweep(None, settings | {"training.zero_stage": None}, executor=InProcessExecutor())
    return folder / SWEEP


@pytest.fixture
def earlier(_trained, project):
    """A sweep of two trials, with its model."""
    shutil.copytree(_trained, SWEEP)


@pytest.fixture
def overwrite(sweep):
    return lambda executor=None, settings=(): sweep(executor or Scripted(), settings, out=SWEEP, overwrite=True)


def resume(executor=None):
    return run_sweep(out=SWEEP, resume=True, executor=executor or InProcessExecutor())


def append(path, text):
    Path(path).write_text(Path(path).read_text() + text)


def test_a_sweep_is_replaced_whole(overwrite):
    assert (overwrite().out, list(load_sweep(SWEEP).trials)) == (SWEEP, ["01-ar"])
    names = [".raybias-files.json", "by_position.png", "corpus", "report.html", "results.json", "sweep.json"]
    assert sorted(path.name for path in SWEEP.iterdir()) == [*names, "sweep.log", "tokens", "trials"]
    assert not list(SWEEP.rglob("state.pt"))
    overwrite()


def test_the_old_sweep_stays_when_the_new_one_diverges(overwrite):
    before = contents(SWEEP)
    with pytest.raises(RunError, match=r"no recipe finished.*\nThe earlier sweep in runs/sweep is as it was"):
        overwrite(InProcessExecutor(), {"training.learning_rate": 1e30})
    assert before.items() <= contents(SWEEP).items()
    assert len(overwrite().trials) == 1


def test_the_old_sweep_stays_until_an_interrupted_one_is_resumed_to_its_end(overwrite):
    before = contents(SWEEP)
    with pytest.raises(KeyboardInterrupt, match=r"--resume --out runs/sweep$"):
        overwrite(Scripted(fault=raising(KeyboardInterrupt(), at=[(1, 2)])), {"seed": 7})
    assert before.items() <= contents(SWEEP).items()
    assert [trial.seed for trial in resume(Scripted()).results.trials] == [7]
    assert not (SWEEP / "model").exists()


def test_a_file_that_is_edited_meanwhile_holds_the_new_sweep_back(overwrite):
    with pytest.raises(RunError, match=r"model/README\.md was written while this command ran"):
        overwrite(Scripted(fault=lambda job, step: append(SWEEP / "model/README.md", "mine")))
    assert (SWEEP / "model/README.md").rename("mine.md").read_text().endswith("mine")
    assert len(resume(Scripted()).trials) == 1


def test_a_file_that_is_added_meanwhile_stays(overwrite):
    overwrite(Scripted(fault=lambda job, step: (SWEEP / "model/notes.md").write_text("mine")))
    assert files_under(SWEEP / "model") == ["notes.md"]


@pytest.mark.parametrize("copy", ["trials/01-ar.backup", "trials/04-keep", "refits/01-ar", "my-model"])
def test_a_copy_of_a_trial_or_a_model_stops_an_overwrite_and_is_no_trial(copy, overwrite):
    trials = load_sweep(SWEEP).trials
    shutil.copytree(SWEEP / ("model" if "model" in copy else "trials/01-ar"), SWEEP / copy)
    with pytest.raises(InputError, match=f"did not write .{copy}"):
        overwrite()
    assert load_sweep(SWEEP).trials == trials


@pytest.mark.parametrize("name", ["model/README.md", "report.html"])
def test_an_edit_survives_an_overwrite_and_a_resume(name, overwrite):
    append(SWEEP / name, "my words")
    edited = (SWEEP / name).read_bytes()
    with pytest.raises(InputError, match=f"{name} was changed"):
        overwrite()
    for _ in range(2):
        resume()
        assert list(contents(SWEEP).values()).count(edited) == 1
    with pytest.raises(InputError, match="choose another --out"):
        overwrite()


def test_a_report_that_is_made_again_is_still_the_sweeps(overwrite):
    (SWEEP / "report.html").write_text("lost")
    assert raybias(f"report {SWEEP} --out {SWEEP}/report.html --overwrite") == 0
    assert len(overwrite().trials) == 1


def test_a_private_folder_stays_private(overwrite):
    for name in ("model", "trials"):
        (SWEEP / name).chmod(0o700)
    overwrite()
    assert [(SWEEP / name).stat().st_mode & 0o777 for name in ("model", "trials")] == [0o700, 0o700]


def test_a_reports_files_replace_only_their_own():
    line, mine = f"report {SWEEP} --files notes --overwrite", Path("notes/leaderboard.csv")
    mine.parent.mkdir()
    mine.write_text("mine")
    before = contents()
    assert (raybias(line), contents()) == (2, before)
    mine.rename("notes/other.csv")
    assert raybias(line) == raybias(line) == 0
    assert "01-ar" in mine.read_text()
    append(mine, "mine")
    before = contents()
    assert (raybias(line), contents()) == (2, before)


@pytest.mark.parametrize("model", ["trials/01-ar", "trials/01-ar/checkpoints/step-3"])
def test_the_sweep_around_a_trial_is_an_input(model, capfd):
    assert raybias(f"evaluate {SWEEP}/{model} corpus --out {SWEEP}/results.json --overwrite") == 2
    assert "belongs to the input" in capfd.readouterr().err


@pytest.mark.parametrize(
    "name", ["model/notes.md", "trials/01-ar/predictions/judged.jsonl", "corpus/documents/a.pdf", "tokens/x"]
)
def test_a_users_file_at_any_depth_stops_an_overwrite(name, overwrite):
    (SWEEP / name).write_text("mine")
    with pytest.raises(InputError, match=f"did not write .{name}"):
        overwrite()


@pytest.mark.parametrize(
    "setting",
    [{"corpus": SWEEP / "corpus"}, {"model": SWEEP / "model"}, {"search.start_with": [{"model": SWEEP / "model"}]}],
)
def test_a_sweep_does_not_replace_its_own_input(setting, overwrite):
    with pytest.raises(InputError, match="would lose this command's input"):
        overwrite(settings=setting)


def test_a_resume_replaces_the_model_only_if_it_is_outdated_and_untouched():
    card, record = SWEEP / "model/README.md", FileRecord(SWEEP / "model")
    written, best = card.read_text(), record.label
    card.write_text("my card")
    record.update({}, "99-earlier-best")
    with pytest.raises(RunError, match="not as the sweep wrote them"):
        resume()
    assert card.read_text() == "my card"
    card.write_text(written)
    resume()
    assert record.label == best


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
    folder = SWEEP / "trials/01-ar/checkpoints"
    (folder / "step-3/pytorch_model.bin").write_text("converted")
    remove_checkpoints(folder)
    assert files_under(folder) == ["step-3/pytorch_model.bin"]


@pytest.mark.parametrize("status", [0, 1, 2])
def test_an_overwrite_on_a_cluster_keeps_the_old_sweep_unless_the_new_one_succeeds(status, monkeypatch):
    def ask(messages, forward=None):
        verb = next(iter(messages))["verb"]
        if verb == "hello":
            yield {"running": False, "news": False, "version": code_version(), "storage": "/storage", "store": "x"}
        elif verb == "follow":
            (SWEEP / "notes.md").write_text("mine")
            yield {"status": status, "error": "it went wrong"}

    monkeypatch.setattr(client, "Head", lambda file: SimpleNamespace(ask=ask, cluster="mock", is_private=True))
    monkeypatch.setattr(client, "Tracker", lambda tracking: SimpleNamespace(uri="sqlite:///mlflow.db"))
    SWEEP.chmod(0o700)
    before, request = contents(SWEEP), Request("laptop", out=SWEEP, overwrite=True, cluster=Path("cluster.yaml"))
    if status:
        with pytest.raises((InputError, RunError), match="it went wrong"):
            client.sweep_on_cluster(Terminal(io.StringIO()), request)
        kept = {name: content for name, content in contents(SWEEP).items() if status == 2 or ".partial" not in name}
        assert kept == before | {str(SWEEP / "notes.md"): b"mine"}
    else:
        client.sweep_on_cluster(Terminal(io.StringIO()), request)
        assert sorted(path.name for path in SWEEP.glob("[!.]*")) == ["notes.md", "remote.json"]
    assert SWEEP.stat().st_mode & 0o777 == 0o700
