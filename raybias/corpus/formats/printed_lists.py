"""Reads back a list, array or dict that pandas or `datasets` printed into a cell."""

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any

from raybias.corpus.formats.row import Unreadable
from raybias.io.text_files import plain

_OPENING = re.compile(r"""\s*(\[\]|[\[(]\s*(['"{]|np\.str_\()|\{\s*['"]|array\(\[)""")
# NumPy prints no commas, and Python would join two strings that have none between them.
_ITEM = re.compile(r"""('(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|\d++|\}|\.\.\.)(\s++(?=['"{.\d]))?""", re.S)


def unprinted(cell: Any) -> Any:
    """A list of texts, or answers as SQuAD has them. Any other cell is what it says, such as `[1]` or `{"a": 1}`."""
    if not isinstance(cell, str) or not _OPENING.match(cell):
        return cell
    try:
        value = _parsed(cell.strip())
        json.dumps(value, ensure_ascii=False, default=str).encode()
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return cell
    items = value if isinstance(value, list) else [value]
    known = isinstance(value, list | dict) and all(_is_answer(item) for item in items if isinstance(item, dict))
    return plain(value) if known else cell


def _is_answer(fields: dict[Any, Any]) -> bool:
    return "text" in fields and (len(fields) == 1 or any(re.search("answer|start", str(name)) for name in fields))


def _parsed(text: str) -> Any:
    with suppress(ValueError):
        return json.loads(text, parse_int=str, parse_float=str)
    with warnings.catch_warnings(action="ignore"):  # of backslashes that escape nothing
        return _value(ast.parse(_ITEM.sub(lambda item: item[1] + ", " * bool(item[2]), text), mode="eval").body)


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.List(items) | ast.Tuple(items):
            return [_value(item) for item in items]
        case ast.Dict(keys, values):
            return {_value(key): _value(value) for key, value in zip(keys, values, strict=True)}
        case ast.Call(ast.Name("array") | ast.Attribute(ast.Name("np")), [content]):
            return _value(content)
        case ast.Constant(value) if value is ...:
            return Unreadable('was shortened to "..." when it was saved; save the table as JSON Lines or Parquet')
        case ast.Constant(value) if type(value) in (int, float):
            return str(value)
        case ast.Name("nan"):
            return None
    return ast.literal_eval(node or "")
