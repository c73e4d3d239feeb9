"""The base classes of settings, which are strict, and of the records that are stored as JSON."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from raybias.errors import InputError
from raybias.io.storage import Location, read_stored, write_json


class Settings(BaseModel):
    """Refuses unknown keys, wrong types and NaN, and cannot change once built.

    The docstring below a field of a sweep's settings is its description in the manual.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class TypedNumber(float):
    """A number that remembers how it was typed, since its field may turn out to hold text, such as 1.10."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __repr__(self) -> str:
        return self._text


def first_problem(error: ValidationError) -> tuple[str, str]:
    """The dotted key of the first invalid setting, and what is wrong with it."""
    problem = error.errors()[0]
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "value_error":
        return key, str(problem["ctx"]["error"])
    if problem["type"] == "missing":
        return key, f"{problem['loc'][-1]} must be given"
    if problem["type"] == "too_short":
        return key, "should not be empty"
    if problem["type"] == "extra_forbidden":
        return key, f"{problem['loc'][-1]} is not known here"
    return key, f"{problem['msg'].removeprefix('Input ')}, not {problem['input']!r}"


class Record(BaseModel):
    """A typed record that is stored as JSON. It keeps the keys that a later release adds."""

    model_config = ConfigDict(extra="allow")

    def as_json(self) -> dict[str, Any]:
        """The record as plain values, without the optional fields that were never set."""
        return self.model_dump(mode="json", exclude_unset=True)

    def write(self, path: Location, format_number: int) -> None:
        write_json(path, {"format": format_number, **self.as_json()})

    @classmethod
    def read(cls, path: Location, newest_format: int) -> Self:
        stored = read_stored(path, newest_format)
        try:
            return cls.model_validate({key: value for key, value in stored.items() if key != "format"})
        except ValidationError as error:
            raise InputError(f"{path}: is damaged: {': '.join(first_problem(error))}") from None


def typed(value: object) -> str:
    """A value as it would be typed after `key=`."""
    return "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
