"""The base class of every group of settings."""

from pydantic import BaseModel, ConfigDict, ValidationError


class Settings(BaseModel):
    """Refuses unknown keys, wrong types and NaN, and cannot change once built."""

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
