"""A corpus's counts, in words."""

from collections.abc import Mapping
from typing import Any

from raybias.corpus.checks import warnings_about
from raybias.corpus.records import Corpus
from raybias.reporting.terminal import Terminal

_BAR_WIDTH = 40


def corpus_line(summary: Mapping[str, Any]) -> str:
    splits = ", ".join(f"{counts['questions']:,} {split}" for split, counts in summary["by_split"].items())
    return f"{summary['documents']:,} documents, {summary['questions']:,} questions ({splits})"


def show_corpus(terminal: Terminal, corpus: Corpus) -> None:
    summary = corpus.summary()
    terminal.say(corpus_line(summary))
    splits = ", ".join(f"{counts['documents']:,} {split}" for split, counts in summary["by_split"].items())
    terminal.say(f"{summary['sentences']:,} sentences; documents by split: {splits}")
    if summary["without_document"]:
        terminal.say(f"{summary['without_document']:,} question(s) name no document and hold no single title")
    if summary["questions"]:
        terminal.say("\nQuestions by the position of their answer")
        counts = summary["by_position"] | {"unlocated": summary["unlocated"]}
        for group, count in counts.items():
            terminal.say(f"{group:>9} {count:>8,} {'#' * round(_BAR_WIDTH * count / max(counts.values()))}")
    for warning in warnings_about(corpus):
        terminal.say(f"Warning: {warning}", "yellow")
    terminal.say(f"\nFingerprint {summary['fingerprint']}")
