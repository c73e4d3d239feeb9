"""Reads settings from YAML or from `key=value`, as dotted keys that remember where they were typed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from raybias.corpus.text_files import read_text
from raybias.errors import InputError
from raybias.reporting.store import without_secrets
from raybias.sweep.settings import GROUPS, KEY_TYPES

SPACE = "search.space"


@dataclass(frozen=True)
class Entry:
    key: str
    value: Any
    where: str  # "file:line", or the argument itself


class _Loader(yaml.SafeLoader):
    """YAML 1.1 reads `1e-5` as text, which nobody who types a learning rate means."""


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), list("-+.0123456789")
)


def from_argument(argument: str) -> list[Entry]:
    key, equals, text = argument.partition("=")
    where = without_secrets(argument)
    if not equals:
        raise InputError(f"{where}: expected key=value, such as training.steps=500")
    if KEY_TYPES.get(key) in (str, str | None) and text != "null":
        return [Entry(key, text, where)]
    try:
        loader = _Loader(text)
        node = loader.get_single_node()
        if node is None:
            raise InputError(f"{where}: has no value")
        return [Entry(e.key, e.value, where) for e in _entries(loader, key, node, where)]
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{where}: the value cannot be read: {getattr(error, 'problem', error)}") from None


def from_file(path: Path) -> list[Entry]:
    try:
        loader = _Loader(read_text(path))
        root = loader.get_single_node()
        if not isinstance(root, yaml.MappingNode):
            raise InputError(f"{path}:1: expected settings as `key: value` lines")
        entries = list(_members(loader, "", root, str(path)))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}:{line}: broken YAML: {error.problem}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path}: broken YAML: {str(error).splitlines()[0]}") from None
    seen: dict[str, str] = {}
    for entry in entries:
        if entry.key in seen:
            raise InputError(f"{entry.where}: {entry.key} is already set at {seen[entry.key]}")
        seen[entry.key] = entry.where
    return entries


def _members(loader: _Loader, prefix: str, node: yaml.MappingNode, source: str) -> Iterator[Entry]:
    for name, value in node.value:
        yield from _entries(loader, f"{prefix}{name.value}", value, source, name.start_mark.line + 1)


def _entries(loader: _Loader, key: str, node: yaml.Node, source: str, line: int = 1) -> Iterator[Entry]:
    where = f"{source}:{line}"
    if isinstance(node, yaml.MappingNode) and (key == SPACE or key.removeprefix(f"{SPACE}.") in GROUPS):
        if key == SPACE:
            yield Entry(key, {}, where)  # a space given whole replaces the one before it
        yield from _members(loader, f"{key}.", node, source)
    else:
        yield Entry(key, loader.construct_object(node, deep=True), where)
