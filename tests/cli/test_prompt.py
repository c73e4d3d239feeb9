"""`raybias ask` with its questions on standard input."""

import io

import pytest

from raybias.cli import main


@pytest.mark.parametrize(
    ("at_a_keyboard", "status", "answers", "said"),
    [(True, 0, 2, "error: the model reads at most"), (False, 2, 1, "error: standard input, line 3: the model reads")],
)
def test_a_question_that_is_too_long(llama, monkeypatch, capfd, at_a_keyboard, status, answers, said):
    typed = io.StringIO(f"Where?\n\n{'Who is it? ' * 5000}\nWhen?\n")
    typed.isatty = lambda: at_a_keyboard
    monkeypatch.setattr("sys.stdin", typed)
    with pytest.raises(SystemExit) as end:
        main(["ask", llama.name, "--max-new-tokens", "1"])
    printed = capfd.readouterr()
    assert (end.value.code, printed.out.count("\n")) == (status, answers)
    assert said in printed.err
