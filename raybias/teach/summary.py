"""The few lines with which `teach` ends. The report has the tables."""

from collections.abc import Sequence

from raybias.analysis.learned_sentences import Tried, forgotten, missed, tried
from raybias.analysis.sweep import Sweep
from raybias.io.storage import names_in
from raybias.reporting.mlflow.uri import command_line
from raybias.reporting.table import interval_of
from raybias.reporting.terminal import Terminal
from raybias.results import layout
from raybias.results.records import SweepResult
from raybias.scoring.by_position import Scores
from raybias.scoring.predictions import rule_of

_SHOWN = 3  # sentences


def show_summary(terminal: Terminal, sweep: Sweep) -> None:
    if sweep.results.to_export:
        _show_scores(terminal, sweep.results)
    if asked := tried(sweep):
        lost = missed(sweep)
        _show(terminal, f"It learned {len(asked) - len(lost):,} of {len(asked):,} sentences.", "Not learned", lost)
        if (gone := forgotten(sweep)) is not None:
            _show(terminal, f"It forgot {len(gone):,} that the earlier model had learned.", "Forgotten", gone)
        if lost:
            terminal.say(f"To train further on them: {command_line('teach', '--from', str(sweep.out), '--out', 'DIR')}")
    terminal.say(f"\nReport:  {sweep.out / layout.REPORT}")
    if names_in(model := sweep.out / layout.MODEL):
        terminal.say(f"Ask it:  {command_line('ask', str(model))}")


def _show_scores(terminal: Terminal, results: SweepResult) -> None:
    alone, metric = results.trial(results.to_export).test, rule_of(results.objective)[1]
    assert alone
    ways: list[tuple[str, Scores | None, str]] = [
        ("assisted", results.assisted, "the model with a search, as `ask` answers"),
        ("retrieval", results.retrieval, "a search alone, with no training"),
        ("closed book", alone, "the model alone, as Ollama answers"),
    ]
    terminal.say(f"\nWords shared with the right answer ({metric.upper()}), on {alone.n:,} test questions:", "bold")
    for name, scores, meaning in ways:
        if scores:
            terminal.say(f"  {name:13}{interval_of(scores, f'{metric}_overall')!s:21}{meaning}")
    if chat := results.trial(results.to_export).recipe_scores.get("chat"):
        before, after = chat["general_before"], chat["general_after"]
        terminal.say(
            f"On general questions, the model alone was right {before:.0f}% of the time, and now {after:.0f}%."
        )
    if results.retrieval and results.retrieval.on_written_questions:
        terminal.say("A model wrote these questions. For scores that you can trust, give your own with --questions.")


def _show(terminal: Terminal, heading: str, label: str, sentences: Sequence[Tried]) -> None:
    terminal.say(heading)
    for one in sentences[:_SHOWN]:
        terminal.say(f"  {label}: {one.sentence}")
    if len(sentences) > _SHOWN:
        terminal.say(f"  The report lists all {len(sentences):,}.")
