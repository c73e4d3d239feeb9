"""`RecipePart`, whose hooks every recipe is written with, built in or not."""

import difflib
import inspect
from collections.abc import Callable, Iterable, Sequence
from types import CodeType
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from raybias.errors import InputError
from raybias.modeling.piece import Piece
from raybias.recipes.hooks.arguments import (
    AnswerFormat,
    DocumentText,
    Labels,
    Phase,
    Phases,
    Rules,
    TextContext,
    TrainedModel,
    Visit,
)
from raybias.recipes.hooks.ragged import Stored
from raybias.strict import Settings

if TYPE_CHECKING:
    import torch

HOOKS: tuple[str, ...] = ("text", "passages", "corrupt", "sample", "schedule", "loss", "model", "answer")
HOOKS += ("stored_arrays", "extra_head", "extra_scores")


class RecipePart(Settings):
    """Override any of the hooks. Fields are the part's settings, and are checked as pydantic checks them."""

    ranked_apart: ClassVar[bool] = False  # set it if `sample` trains on questions about val and test documents
    needs_logits: ClassVar[bool] = False  # set it if `loss` reads `labels.logits`, which takes more memory

    def recipe_rules(self) -> Rules:
        """What it needs and excludes."""
        return Rules()

    def text(self, documents: list[DocumentText], context: TextContext) -> list[DocumentText]:
        """Rewrites the documents or writes questions on them, once, before they are tokenized."""
        return documents

    def stored_arrays(self, documents: list[DocumentText], context: TextContext) -> Stored:
        """Makes arrays once, after every `text` hook. A visit finds them in `visit.data.stored(self, name)`."""
        return {}

    def passages(self, sentences: list[np.ndarray], visit: Visit) -> list[list[np.ndarray]]:
        """Lists of sentences, each trained on apart from the others, under the title. A sentence is token ids."""
        return [sentences]

    def corrupt(self, tokens: np.ndarray, visit: Visit) -> np.ndarray:
        """As many tokens, which the model reads in place of a passage's own. Its labels stay as they were."""
        return tokens

    def sample(self, usual: Callable[[Visit], list[Piece]], visit: Visit) -> list[Piece]:
        """Chooses the prompts, labels and weights of a document or a question. `usual(visit)` builds the plain ones."""
        return usual(visit)

    def schedule(self, phases: Phases) -> list[Phase]:
        """Divides training into phases, each with its own share of questions."""
        return phases

    def loss(self, losses: "torch.Tensor", labels: Labels) -> "torch.Tensor":
        """Changes the loss of each label, as (labels,). These are then weighted and added up."""
        return losses

    def model(self, usual: Callable[[Any], Any], config: Any) -> Any:
        """Sets dropout in the transformers config, or freezes weights of the model that `usual(config)` loads."""
        return usual(config)

    def extra_head(self, width: int, vocabulary: int) -> "torch.nn.Module | None":
        """A module that reads each label's hidden state, for `loss` to use. It is trained, and never exported."""
        return None

    def extra_scores(self, model: TrainedModel) -> tuple[dict[str, float | None], str]:
        """Further figures on the trained model, and a sentence that says them."""
        return {}, ""

    def answer(self, usual: AnswerFormat) -> AnswerFormat:
        """Changes how every question is put, in training too, and where in the reply its answer stands."""
        return usual

    @classmethod
    def overrides(cls, *hooks: str) -> bool:
        """Whether it overrides any of these hooks."""
        return any(getattr(cls, hook) is not getattr(RecipePart, hook) for hook in hooks)

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        """A method that is nearly a hook would never be called, and the recipe would train without it."""
        super().__pydantic_init_subclass__(**kwargs)
        methods, unused = _own_methods(cls), [hook for hook in HOOKS if not cls.overrides(hook)]
        validators = cls.__pydantic_decorators__.field_validators | cls.__pydantic_decorators__.model_validators
        for name in methods:
            if name in HOOKS and not _takes_arguments_of(name, cls, name):
                wanted = ", ".join(inspect.signature(getattr(RecipePart, name)).parameters)
                raise InputError(f"{cls.__name__}.{name}: this hook takes ({wanted})")
            is_called = any(name in _names_in(code) for other, code in methods.items() if other != name)
            if name.startswith("_") or hasattr(RecipePart, name) or name in validators or is_called:
                continue
            if hook := next((hook for hook in unused if _is_meant_as(hook, cls, name)), None):
                raise InputError(
                    f"{cls.__name__}.{name}: is no hook, so raybias would never call it; "
                    f"name it `{hook}`, or `_{name}` if it is a helper"
                )


def _own_methods(kind: type) -> dict[str, CodeType]:
    """The code of a part's methods by name, with static ones and those of its mixins."""
    bases = [base for base in reversed(kind.__mro__) if base not in RecipePart.__mro__]
    members = {name: getattr(member, "__func__", member) for base in bases for name, member in vars(base).items()}
    return {name: inspect.unwrap(member).__code__ for name, member in members.items() if inspect.isfunction(member)}


def _names_in(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names_in(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def _takes_arguments_of(hook: str, kind: type, name: str) -> bool:
    wanted = list(inspect.signature(getattr(RecipePart, hook)).parameters)
    takes_self = inspect.isfunction(inspect.getattr_static(kind, name))
    try:
        inspect.signature(getattr(kind, name)).bind(*(wanted if takes_self else wanted[1:]))
    except TypeError:
        return False
    return True


def _is_meant_as(hook: str, kind: type, name: str) -> bool:
    """Whether the name is all but the hook's, or resembles it and the method takes the hook's arguments."""
    words = [name.lower(), *name.lower().split("_")]
    if difflib.get_close_matches(hook, words[:1], cutoff=0.9):
        return True
    return bool(difflib.get_close_matches(hook, words, cutoff=0.75)) and _takes_arguments_of(hook, kind, name)


def overriding(parts: Iterable[RecipePart], *hooks: str) -> list[RecipePart]:
    return [part for part in parts if part.overrides(*hooks)]


def answer_format_of(parts: Sequence[RecipePart]) -> AnswerFormat:
    answer_format = AnswerFormat()
    for part in overriding(parts, "answer"):
        if not isinstance(changed := part.answer(answer_format), AnswerFormat):
            raise InputError(f"recipe.custom: {type(part).__name__}.answer must return a raybias.AnswerFormat")
        answer_format = AnswerFormat(**changed.model_dump())
    return answer_format
