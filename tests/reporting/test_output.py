import io

import pytest
from rich.table import Table

from raybias.reporting.mlflow.uri import resolve_uri, without_secrets
from raybias.reporting.progress import Pace, SweepProgress, seconds_left
from raybias.reporting.terminal import Terminal


@pytest.mark.parametrize(
    ("uri", "shown"),
    [
        ("postgresql://ann:p@ss/w@db.example/mlflow", "postgresql://***@db.example/mlflow"),
        ("mysql://db.example/m?user=ann&password=hunter2&x=1", "mysql://db.example/m?user=ann&password=***&x=1"),
        ("sqlite:////home/ann@work/mlflow.db", "sqlite:////home/ann@work/mlflow.db"),
    ],
)
def test_credentials_are_hidden(uri, shown):
    assert without_secrets(uri) == shown


def test_the_store_is_the_setting_then_the_environment_then_a_local_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert resolve_uri(None) == f"sqlite:///{tmp_path}/runs/mlflow.db"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://127.0.0.1:5000")
    assert resolve_uri(None) == "http://127.0.0.1:5000"
    assert resolve_uri("a.db") == resolve_uri("sqlite:///a.db") == f"sqlite:///{tmp_path}/a.db"


def test_a_users_text_is_printed_as_text():
    file = io.StringIO()
    Terminal(file).say("[bold]:smile:[/oops] \x1b[2J")
    assert file.getvalue() == "[bold]:smile:[/oops] \\x1b[2J\n"


def test_a_narrow_window_cuts_no_digit_off_a_table():
    file = io.StringIO()
    terminal, table = Terminal(file), Table(*"abcdef")
    terminal.console.width = 20
    table.add_row(*["12345.6"] * 6)
    terminal.show(table)
    assert file.getvalue().count("12345.6") == 6


def test_time_remaining_counts_start_up_once_for_each_wave_of_trials():
    # 30 s to start, then 100 s of steps. Two are a fifth through, and three more wait for the two slots.
    paces = [Pace(0, (40, 0.1), (50, 0.2)), Pace(0, (40, 0.1), (50, 0.2))]
    assert seconds_left(paces, waiting=3, concurrent=2, now=50) == pytest.approx(80 + 2 * 130)
    assert seconds_left([Pace(0, (40, 0.1), (40, 0.1))], waiting=3, concurrent=2, now=50) is None


def test_no_time_is_promised_while_the_last_trial_answers():
    printed = io.StringIO()
    with SweepProgress(Terminal(printed), trials=1, concurrent=1) as progress:
        progress.launch("one")
        for share in (0.2, 0.5, 1):
            progress.advance("one", share)
    training, answering = printed.getvalue().splitlines()
    assert training.endswith(" left")
    assert answering == "  100%, 0 of 1 trials done, answering the val and test questions"
