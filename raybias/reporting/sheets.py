"""A table as data, written as CSV, Markdown or LaTeX. In each, text stays text."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass

from rich.table import Table

from raybias.reporting.tables import empty_table, number
from raybias.reporting.terminal import printable
from raybias.scoring.by_position import Scores

_LATEX = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


@dataclass(frozen=True)
class Interval:
    value: float
    low: float
    high: float
    sign: str = ""

    def __str__(self) -> str:
        return f"{number(self.value, self.sign)} [{self.low:.1f}, {self.high:.1f}]"


class Fine(float):
    """A figure that one decimal would hide, such as a perplexity near 1."""


Cell = str | int | float | Interval | None


def interval_of(scores: Scores | None, name: str, sign: str = "") -> Interval | None:
    if not scores or scores.get(name) is None:
        return None
    return Interval(scores[name], scores[f"{name}_low"], scores[f"{name}_high"], sign)


def shown(cell: Cell) -> str:
    if isinstance(cell, int | float):
        return f"{cell:,}" if isinstance(cell, int) else f"{cell:,.{2 if isinstance(cell, Fine) else 1}f}"
    return "" if cell is None else " ".join(str(cell).split())


def as_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", " ".join(text.split()))


@dataclass(frozen=True)
class Sheet:
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def holds_text(self, column: int) -> bool:
        return any(isinstance(row[column], str) for row in self.rows)

    def without_empty_columns(self) -> "Sheet":
        kept = [n for n in range(len(self.columns)) if any(row[n] not in (None, "") for row in self.rows)]
        return Sheet([self.columns[n] for n in kept], [[row[n] for n in kept] for row in self.rows])

    def csv(self) -> str:
        """Numbers are unrounded, and an interval's ends get columns of their own."""
        ends = [
            ("", " low", " high") if any(isinstance(row[n], Interval) for row in self.rows) else ("",)
            for n in range(len(self.columns))
        ]
        file = io.StringIO()
        writer = csv.writer(file)
        writer.writerow(_inert(name + end) for name, own in zip(self.columns, ends, strict=True) for end in own)
        for row in self.rows:
            parts = [(c.value, c.low, c.high) if isinstance(c, Interval) else (c, None, None) for c in row]
            writer.writerow(_inert(part) for cell, own in zip(parts, ends, strict=True) for part in cell[: len(own)])
        return file.getvalue()

    def markdown(self) -> str:
        head, *body = ([as_markdown(c) if isinstance(c, str) else shown(c) for c in row] for row in self._lines())
        rule = ["---" if self.holds_text(n) else "--:" for n in range(len(head))]
        return "".join(f"| {' | '.join(cells)} |\n" for cells in (head, rule, *body))

    def latex(self) -> str:
        # The braces keep a leading bracket or star from being read as an argument of the line break before it.
        head, *body = (
            "{}" + " & ".join("".join(_LATEX.get(char, char) for char in shown(cell)) for cell in row) + r" \\"
            for row in self._lines()
        )
        alignment = "".join("l" if self.holds_text(n) else "r" for n in range(len(self.columns)))
        lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\hline", head, r"\hline", *body, r"\hline", r"\end{tabular}"]
        return "\n".join(lines) + "\n"

    def for_terminal(self) -> Table:
        table = empty_table(self.columns[1:])
        for row in self.rows:
            table.add_row(*(printable(shown(cell)) for cell in row))
        return table

    def _lines(self) -> list[Sequence[Cell]]:
        return [self.columns, *self.rows]


def _inert(value: object) -> object:
    """A spreadsheet runs text that starts as a formula does."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value
