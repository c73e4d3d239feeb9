"""A corpus's counts, in words."""

import textwrap
from collections import Counter
from collections.abc import Mapping
from typing import Any

from raybias.corpus.checks import warnings_about
from raybias.corpus.records import Corpus
from raybias.reporting.terminal import Terminal

_BAR_WIDTH = 40
_LENGTHS = {"1-2": 2, "3-4": 4, "5-6": 6, "7-10": 10, "11-20": 20, "21+": float("inf")}
_EXAMPLES = 3


def corpus_line(summary: Mapping[str, Any]) -> str:
    splits = ", ".join(f"{counts['questions']:,} {split}" for split, counts in summary["by_split"].items())
    return f"{summary['documents']:,} documents, {summary['questions']:,} questions ({splits})"


def listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)


def show_summary(terminal: Terminal, summary: Mapping[str, Any]) -> None:
    terminal.say(corpus_line(summary))
    splits = ", ".join(f"{counts['documents']:,} {split}" for split, counts in summary["by_split"].items())
    paraphrases = f", {summary['paraphrases']:,} paraphrases" if summary["paraphrases"] else ""
    terminal.say(f"{summary['sentences']:,} sentences{paraphrases}; documents by split: {splits}")
    if summary["without_document"]:
        terminal.say(f"{summary['without_document']:,} question(s) are about no single document that could be found")
    for key, heading in {"by_located_by": "Located by", "by_generator": "Written by"}.items():
        if summary[key]:
            terminal.say(f"{heading}: {listed(summary[key])}")
    terminal.say(f"Fingerprint {summary['fingerprint']}")
    lengths: Counter[str] = Counter()
    for length, count in summary["by_length"].items():
        lengths[next(name for name, most in _LENGTHS.items() if int(length) <= most)] += count
    _histogram(terminal, "Documents by their number of sentences", lengths)
    if summary["questions"]:
        counts = summary["by_position"] | {"unlocated": summary["unlocated"]}
        counts |= {"no answer": summary["unanswerable"]} if summary.get("unanswerable") else {}
        _histogram(terminal, "Questions by the position of their answer", counts)
    if skew := summary.get("skew"):
        terminal.say(
            f"\nSkew: {skew['first']:.1f}% of located train answers are in a first sentence, "
            f"and {skew['even']:.1f}% of sentences are first"
        )


def show_corpus(terminal: Terminal, corpus: Corpus) -> None:
    show_summary(terminal, corpus.summary())
    _show_examples(terminal, corpus)
    for number, warning in enumerate(warnings_about(corpus)):
        terminal.say("\n" * (number == 0) + f"Warning: {warning}", "yellow")


def _histogram(terminal: Terminal, heading: str, counts: Mapping[str, int]) -> None:
    terminal.say(f"\n{heading}")
    for group, count in counts.items():
        terminal.say(f"{group:>9} {count:>8,} {'#' * round(_BAR_WIDTH * count / max(counts.values()))}".rstrip())


def _show_examples(terminal: Terminal, corpus: Corpus) -> None:
    """Of train questions alone, so that nobody tunes by eye on held-out ones."""
    terminal.say("\nExamples")
    documents = {document.id: document for document in corpus.documents}
    questions = corpus.questions_in("train")
    for question in questions[:: len(questions) // _EXAMPLES + 1]:
        document = documents.get(question.document_id or "")
        if document and question.position:
            sentence = _short(document.sentences[question.position - 1])
            terminal.say(f"  {_short(document.title)}, sentence {question.position}: {sentence}")
        terminal.say(f"    Q: {_short(question.text)}\n    A: {_short(question.answers[0])}")
    for document in () if questions else corpus.documents[:: len(documents) // _EXAMPLES + 1]:
        terminal.say(f"  {_short(document.title)}: {_short(document.text)}")


def _short(text: str) -> str:
    line = " ".join(text[:400].split())
    return line if len(line) <= 200 else textwrap.wrap(line, 196)[0] + " ..."
