"""The `recipe` group of settings, which is made from the built-in recipes' switches and fields."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, create_model, field_validator

from raybias.recipes import BUILT_IN
from raybias.recipes.built_in import BuiltIn
from raybias.recipes.hooks.part import RecipePart
from raybias.recipes.hooks.user_code import own_recipes
from raybias.strict import Settings, typed

PLAIN, QUESTIONS_ONLY, OPEN_BOOK = "ar", "questions_only", "open_book"
# Each of these settings means nothing unless its switch is on.
SWITCH_OF = {name: part.switch for part in BUILT_IN if part.switch for name in part.model_fields}
# The settings that a recipe's name spells out, as plain training has them.
NAMED: dict[str, Any] = {part.switch: False for part in BUILT_IN if part.switch}
NAMED |= {name: field.default for part in BUILT_IN if not part.switch for name, field in part.model_fields.items()}
NAMED |= {"custom": None, "control": None}


def key_of(part: RecipePart) -> str:
    """The setting that turns it on."""
    if isinstance(part, BuiltIn) and type(part) in BUILT_IN:
        return f"recipe.{part.switch or next(iter(type(part).model_fields))}"
    return "recipe.custom"


def _fields_of(part: type[BuiltIn]) -> dict[str, Any]:
    fields = {name: (field.annotation, field) for name, field in part.model_fields.items()}
    return {part.switch: (bool, False), **fields} if part.switch else fields


_Switches: Any = create_model(
    "_Switches", __base__=Settings, **{name: field for part in BUILT_IN for name, field in _fields_of(part).items()}
)


class Recipe(_Switches):
    question_share: float | None = Field(None, ge=0, le=1)
    """The questions' share of each batch. `null` draws from questions and documents as one pool."""
    custom: str | None = None
    """Your own recipe, as `FILE.py:Class(size=2)`."""
    control: Literal["untrained", "open_book"] | None = None
    """Train nothing, and score the model as it is, or with the document in its prompt."""

    if TYPE_CHECKING:

        def __init__(self, **settings: Any) -> None: ...

    @field_validator("custom")
    @classmethod
    def _names_classes(cls, setting: str | None) -> str | None:
        if setting is not None and not own_recipes(setting):
            raise ValueError("should not be empty")
        return setting

    @property
    def built_in(self) -> list[BuiltIn]:
        """The parts that act. Noise at a ratio of zero does not, and is plain AR."""
        on = [kind for kind in BUILT_IN if getattr(self, kind.switch, True)]
        parts = [kind(**{name: getattr(self, name) for name in kind.model_fields}) for kind in on]
        return [part for part in parts if part.name]

    def parts(self, files: Mapping[str, str] | None = None) -> list[RecipePart]:
        """All parts, in the order in which they act. `files` holds the text of the user's own."""
        built_in, own = self.built_in, [recipe.build(files or {}) for recipe in own_recipes(self.custom)]
        return sorted([*own, *built_in], key=lambda part: not part.recipe_rules().acts_first)

    def mistakes(self, values: Mapping[str, Any], files: Mapping[str, str] | None) -> Iterator[tuple[str, str]]:
        """The rules that these flat settings break: the key at fault, and why. Without `files`, only built-in ones."""
        own = [recipe.name for recipe in own_recipes(self.custom)]
        for part in self.built_in if files is None else self.parts(files):
            rules, key = part.recipe_rules(), key_of(part)
            name = key if key != "recipe.custom" else type(part).__name__
            if other := next((one for one in rules.excludes if values.get(f"recipe.{one}") or one in own), None):
                other = other if other in own else f"recipe.{other}"
                yield other, f"{other} would have no effect beside {name}"
            if lacking := [f"{k}={typed(value)}" for k, value in rules.needs.items() if values.get(k) != value]:
                yield key, f"{name} needs {' and '.join(lacking)}"
            if rules.mistake:
                yield key, f"{name}: {rules.mistake}"

    @property
    def name(self) -> str:
        if self.control:
            return self.control
        if self.question_share == 1:  # with no documents, only what acts on the model is left
            return "+".join([QUESTIONS_ONLY, *(part.name for part in self.built_in if part.overrides("model"))])
        return "+".join([*(own.name for own in own_recipes(self.custom)), *(p.name for p in self.built_in)]) or PLAIN

    @property
    def label(self) -> str:
        """The name with its rates, as in `dar0.2+shuffle`."""
        rates = {part.name: f"{getattr(part, part.rate):g}" for part in self.built_in if part.rate}
        return "+".join(name + rates.get(name, "") for name in self.name.split("+"))
