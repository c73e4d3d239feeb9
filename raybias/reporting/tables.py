"""The look of every table of scores."""

from collections.abc import Sequence

from rich import box
from rich.table import Table

from raybias.scoring.by_position import Scores


def empty_table(columns: Sequence[str]) -> Table:
    table = Table("", box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0), pad_edge=False)
    for column in columns:
        table.add_column(column, justify="right", no_wrap=True)
    return table


def number(value: float | None, sign: str = "") -> str:
    return "-" if value is None else f"{value:{sign}.1f}"


def interval(scores: Scores, name: str, sign: str = "") -> str:
    if scores[name] is None:
        return "-"
    return f"{number(scores[name], sign)} [{scores[f'{name}_low']:.1f}, {scores[f'{name}_high']:.1f}]"
