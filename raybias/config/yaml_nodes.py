"""Parses YAML into nodes that still hold the typed text, and reads that text as a given type."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, get_args, get_origin

import yaml
from pydantic import TypeAdapter, ValidationError

from raybias.errors import InputError

_MAX_DEPTH, _MAX_VALUES = 50, 100_000  # with every alias written out
_TOO_DEEP = f"is nested more than {_MAX_DEPTH} levels deep"
_NULL = "tag:yaml.org,2002:null"
_TAGS = {*yaml.SafeLoader.yaml_constructors, "tag:yaml.org,2002:merge", "tag:yaml.org,2002:value"}

_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


class _Loader(yaml.SafeLoader):
    def fetch_flow_collection_start(self, token: Any) -> None:
        """Stops at the limit, because PyYAML's scanner takes quadratic time in the depth of brackets."""
        if self.flow_level > _MAX_DEPTH:
            raise RecursionError
        super().fetch_flow_collection_start(token)


def parse_file(text: str, path: Path) -> yaml.Node | None:
    return _parse(text, lambda line: f"{path}:{line}", "broken YAML")


def parse_argument(text: str, where: str) -> yaml.Node | None:
    return _parse(text, lambda _: where, "the value cannot be read")


def value_of(node: yaml.Node, kind: Any) -> Any:
    """A node's text as the type `kind`. Text that is no such value stays text, for validation to refuse."""
    if isinstance(node, yaml.MappingNode):
        return {name.value: value_of(value, Any) for name, value in members(node)}
    if isinstance(node, yaml.SequenceNode):
        return [value_of(item, get_args(kind)[0] if get_origin(kind) is list else Any) for item in node.value]
    if node.tag == _NULL:
        return None
    # The type of a field of the user's recipe is not known yet. Quotes make text.
    if kind is Any and not getattr(node, "style", None):
        with suppress(ValueError):
            return json.loads(node.value, parse_constant=str)
    try:
        return _adapter(kind).validate_python(node.value)
    except ValidationError as error:
        # pydantic reads neither 2e5 as a whole number nor YAML's .inf as a number.
        if any(problem["type"] in ("int_parsing", "float_parsing") for problem in error.errors()):
            with suppress(ValueError):
                return _adapter(kind).validate_python(float(re.sub(r"\.(?=inf|nan)", "", node.value.lower())))
        return node.value


def members(node: yaml.MappingNode) -> list[tuple[yaml.Node, yaml.Node]]:
    """A mapping's keys and values, where its own replace those merged in with `<<`."""
    return list({name.value: (name, value) for name, value in node.value}.values())


def line_of(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


def _parse(text: str, where: Callable[[int], str], broken: str) -> yaml.Node | None:
    """Refuses a repeated key, of which YAML's readers silently keep the last."""
    try:
        loader = _Loader(text)
        root = loader.get_single_node()
        for mapping in _checked_mappings(root, where) if root else ():
            loader.flatten_mapping(mapping)
    except RecursionError:
        raise InputError(f"{where(loader.line + 1)}: {_TOO_DEEP}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{where(line)}: {broken}: {error.problem}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise InputError(f"{where(line)}: {broken}: {str(error).splitlines()[0]}") from None
    return root


def _checked_mappings(root: yaml.Node, where: Callable[[int], str]) -> list[yaml.MappingNode]:
    nodes = [(root, 1)]
    for node, depth in nodes:  # which grows on the way
        if depth > _MAX_DEPTH:
            raise InputError(f"{where(line_of(node))}: {_TOO_DEEP}")
        if len(nodes) > _MAX_VALUES:
            raise InputError(f"{where(line_of(node))}: holds more than {_MAX_VALUES:,} values")
        if node.tag not in _TAGS:
            raise InputError(f"{where(line_of(node))}: the tag {node.tag} is not known; put text in quotes")
        if isinstance(node, yaml.MappingNode):
            _check_keys(node, where)
            nodes += [(value, depth + 1) for _, value in node.value]
        elif isinstance(node, yaml.SequenceNode):
            nodes += [(item, depth + 1) for item in node.value]
    return [node for node, _ in nodes if isinstance(node, yaml.MappingNode)]


def _check_keys(node: yaml.MappingNode, where: Callable[[int], str]) -> None:
    seen: dict[str, str] = {}
    for name, _ in node.value:
        here = where(line_of(name))
        if not isinstance(name, yaml.ScalarNode):
            raise InputError(f"{here}: a key must be a name, not a list or a mapping")
        if name.value in seen:
            raise InputError(f"{here}: {name.value} is already set at {seen[name.value]}")
        seen[name.value] = here
