"""Writes the manual's reference of commands and of settings from the code. Run it with `make reference`."""

import ast
import inspect
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import typer.main
from pydantic import BaseModel

from raybias.cli import _app
from raybias.config.preset_names import OTHER_MODELS, PRESET_FOLDER, preset_names
from raybias.config.presets import load_settings
from raybias.config.settings import SweepSettings, key_types
from raybias.recipes import BUILT_IN
from raybias.recipes.settings import Recipe
from raybias.strict import typed

FOLDER = Path(__file__).parent.parent / "docs" / "reference"
_GENERATED = "<!-- `make reference` writes this page from the code. Do not edit it. -->"
_ROOT = typer.main.get_command(_app)
_SHARED_BY = 3  # an option that so many commands have alike is described once
_MOST_CHOICES = 10
_BOUNDS = re.compile(r"; [\d<=]*x[<>=\d]+(?=\])| \[[\d<=]*x[<>=\d]+\]")


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in [header, *rows]]
    lines.insert(1, " | ".join(["---"] * len(header)))
    return "\n".join(f"| {line} |" for line in lines)


def commands(group: Any = _ROOT, prefix: str = "raybias") -> dict[str, Any]:
    """Every command, by the words that call it."""
    found: dict[str, Any] = {}
    for name, command in group.commands.items():
        words = f"{prefix} {name}"
        found |= commands(command, words) if hasattr(command, "commands") else {words: command}
    return found


def _plain_usage(usage: str) -> str:
    if not usage.startswith("-"):
        return usage.partition(" <")[0]
    return re.sub(r"<(int|float)[^>]*>", "N", usage).replace("<str>", "TEXT")


def _entries(command: Any) -> list[str]:
    """The arguments and options as `--help` words them, without their types and bounds."""
    context = command.context_class(command)
    records = filter(None, (parameter.get_help_record(context) for parameter in command.params))
    lines = [f"- `{_plain_usage(usage)}`: {_BOUNDS.sub('', ' '.join(text.split()))}" for usage, text in records]
    return [line.replace(", ".join(preset_names()), "A [preset](settings.md#presets)") for line in lines]


def commands_page() -> str:
    every = commands()
    entries = {name: _entries(command) for name, command in every.items()}
    counts = Counter(entry for own in entries.values() for entry in own)
    shared: dict[str, str] = {}
    for entry, count in counts.most_common():
        if count >= _SHARED_BY and entry.startswith("- `--"):
            shared.setdefault(entry.split("`")[1].split()[0], entry)
    parts = [
        f"{_GENERATED}\n# Commands",
        "Each command also prints its options with `--help`. `raybias --version` prints the release. "
        "The exit status is 0 when a command is done, 2 for bad input or settings, and 1 for anything else, "
        "an interruption included.",
        "## Shared options",
        "\n".join(sorted(shared.values())),
    ]
    first_with: dict[tuple[str, ...], str] = {}
    for name, own in entries.items():
        parts += [f"## {name}", " ".join(every[name].help.split())]
        if (first := first_with.setdefault(tuple(own), name)) != name:
            parts.append(f"It takes the same arguments as `{first}`.")
            continue
        lines = [entry for entry in own if entry not in shared.values()]
        if flags := [f"`{flag}`" for flag, entry in shared.items() if entry in own]:
            lines.append(f"- [Shared](#shared-options): {', '.join(flags)}")
        parts.append("\n".join(lines))
    return "\n\n".join(parts) + "\n"


def _docstrings(kind: type) -> Iterator[tuple[str, str]]:
    """The docstring below each field. Python does not keep these, so they are read from the source."""
    (body,) = (node.body for node in ast.parse(inspect.getsource(kind)).body if isinstance(node, ast.ClassDef))
    for field, below in pairwise(body):
        match field, below:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                yield name, text


def _descriptions(group: type[BaseModel]) -> dict[str, str]:
    """A recipe's switch is described by the first paragraph of its class's docstring."""
    ours = [kind for kind in group.__mro__ if kind.__module__.startswith("raybias.") and kind.__name__[0] != "_"]
    found = dict(pair for kind in reversed(ours) for pair in _docstrings(kind))
    if group is Recipe:
        for part in BUILT_IN:
            found |= {part.switch: (part.__doc__ or "").partition("\n\n")[0], **dict(_docstrings(part))}
    return {name: " ".join(text.split()) for name, text in found.items()}


def _settings_of(group: type[BaseModel], keys: Iterable[str]) -> str:
    described, lines = _descriptions(group), []
    for key in keys:
        field = group.model_fields[name := key.rpartition(".")[2]]
        if not (text := described.get(name)):
            raise ValueError(f"{key} has no description; put a docstring below its field, or in its recipe's class")
        default = "required" if field.is_required() else f"`{typed(field.get_default(call_default_factory=True))}`"
        kinds = [field.annotation, *get_args(field.annotation)]
        choices = [one for kind in kinds if get_origin(kind) is Literal for one in get_args(kind)]
        if 0 < len(choices) <= _MOST_CHOICES:
            default += "; or " + ", ".join(f"`{one}`" for one in choices if one != field.default)
        lines.append(f"- `{key}` ({default}): {text}")
    return "\n".join(lines)


def _preset(name: str) -> list[str]:
    if name in OTHER_MODELS:
        about = f"As `{OTHER_MODELS[name][0]}`."
    else:
        about = (PRESET_FOLDER / f"{name}.yaml").read_text("utf-8").partition("\n")[0].removeprefix("# ")
    return [f"`{name}`", load_settings(name).model, about]


def settings_page() -> str:
    defaults = SweepSettings(model="none")
    parts = [
        f"{_GENERATED}\n# Settings",
        "A sweep starts from a preset, and each `key=value` argument changes one setting. "
        "[Presets and the search](search.md) says how to write both.",
        "## Presets",
        "No preset that needs a GPU has been run, so the values in `gpu` and `one-gpu` are untuned. "
        "`--dry-run` prints all of a preset's settings.",
        _table(["preset", "model", "purpose"], map(_preset, sorted(preset_names(), key=OTHER_MODELS.__contains__))),
        "## General",
        "The value in brackets is the default of a file that extends no preset.",
        _settings_of(SweepSettings, [key for key in key_types() if "." not in key]),
    ]
    for group, keys in groupby((key for key in key_types() if "." in key), lambda key: key.partition(".")[0]):
        parts += [f"## {group}", _settings_of(type(getattr(defaults, group)), keys)]
    return "\n\n".join(parts) + "\n"


PAGES = {FOLDER / "commands.md": commands_page, FOLDER / "settings.md": settings_page}

if __name__ == "__main__":
    for path, page in PAGES.items():
        path.write_text(page(), "utf-8")
