"""Reads settings from YAML or from `key=value`, as dotted keys that remember where they were typed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from raybias.config.settings import Range, is_group, key_types
from raybias.config.yaml_nodes import line_of, members, parse_argument, parse_file, value_of
from raybias.errors import InputError
from raybias.io.text_files import read_text
from raybias.reporting.mlflow.uri import without_secrets
from raybias.strict import TypedNumber

SPACE = "search.space"
START_WITH = "search.start_with"
_TUNED = "tuned"
_RANGE_TYPES = {name: field.annotation for name, field in Range.model_fields.items()}


@dataclass(frozen=True)
class Entry:
    key: str
    value: Any
    where: str  # "file:line", or the argument itself
    tuned: bool = False  # it stands under `tuned`, and holds only for its file's model


def from_argument(argument: str) -> list[Entry]:
    key, equals, text = argument.partition("=")
    where = without_secrets(argument)
    if not equals:
        raise InputError(f"{where}: expected key=value, such as training.steps=500")
    if key_types().get(key) in (str, str | None) and text != "null":
        return [Entry(key, text, where)]
    node = parse_argument(text, where)
    if node is None:
        raise InputError(f"{where}: has no value")
    return _each_once([Entry(inner, value, where) for inner, value, _ in _settings(key, node, 1)])


def from_file(path: Path) -> list[Entry]:
    root = parse_file(read_text(path), path)
    if not isinstance(root, yaml.MappingNode):
        raise InputError(f"{path}:1: expected settings as `key: value` lines")
    entries = _each_once([Entry(key, value, f"{path}:{line}") for key, value, line in _group("", root)])
    return [replace(e, key=e.key.removeprefix(f"{_TUNED}."), tuned=e.key.startswith(f"{_TUNED}.")) for e in entries]


def _each_once(entries: list[Entry]) -> list[Entry]:
    """A key may be typed both with dots and nested, which YAML does not see as a repeat."""
    seen: dict[str, str] = {}
    for entry in entries:
        if entry.key in seen:
            raise InputError(f"{entry.where}: {entry.key} is already set at {seen[entry.key]}")
        seen[entry.key] = entry.where
    return entries


def _group(prefix: str, node: yaml.MappingNode) -> Iterator[tuple[str, Any, int]]:
    for name, value in members(node):
        yield from _settings(f"{prefix}{name.value}", value, line_of(name))


def _settings(key: str, node: yaml.Node, line: int) -> Iterator[tuple[str, Any, int]]:
    """The dotted key, value and line of each setting in a node."""
    if isinstance(node, yaml.MappingNode) and (
        key in (SPACE, _TUNED) or is_group(key.removeprefix(f"{_TUNED}.").removeprefix(f"{SPACE}."))
    ):
        if key == SPACE:
            yield key, {}, line  # a space given whole replaces the one before it
        yield from _group(f"{key}.", node)
    else:
        yield key, _value(key.removeprefix(f"{_TUNED}."), node), line


def _value(key: str, node: yaml.Node) -> Any:
    if key == START_WITH and isinstance(node, yaml.SequenceNode):
        return [_by_key(start, key_types()) for start in node.value]
    if key.startswith(f"{SPACE}."):
        if isinstance(node, yaml.SequenceNode):
            return [value_of(choice, key_types().get(key.removeprefix(f"{SPACE}."), Any)) for choice in node.value]
        return _by_key(node, _RANGE_TYPES)
    value = value_of(node, key_types().get(key, Any))
    return TypedNumber(node.value) if key not in key_types() and isinstance(value, float) else value


def _by_key(node: yaml.Node, types: Mapping[str, Any]) -> Any:
    if not isinstance(node, yaml.MappingNode):
        return value_of(node, Any)
    return {name.value: value_of(value, types.get(name.value, Any)) for name, value in members(node)}
