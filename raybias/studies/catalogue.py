"""Each study's question, and the arms behind each of its tables and figures."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from raybias.studies.design import Arm, Data, Exhibit
from raybias.studies.scales import Scale
from raybias.tasks.settings import Params

_DAR, _SHUFFLE, _DROPOUT = ({f"recipe.{switch}": True} for switch in ("dar", "shuffle", "dropout"))
_RECIPES: dict[str, Params] = {
    "AR": {},
    "shuffle": _SHUFFLE,
    "dropout": _DROPOUT,
    "D-AR": _DAR,
    "D-AR + shuffle": _DAR | _SHUFFLE,
    "D-AR + dropout": _DAR | _DROPOUT,
    "D-AR + both": _DAR | _SHUFFLE | _DROPOUT,
    "D-AR, no loss at noise": _DAR | {"recipe.noise_loss": False},
    "D-AR on questions too": _DAR | {"recipe.noise_questions": True},
    "AR, balanced": {"recipe.balance": True},
    "AR + paraphrases": {"recipe.paraphrases": True},
    "D-AR + paraphrases": _DAR | {"recipe.paraphrases": True},
}
_BOTH = ("AR", "D-AR")
_UNSHUFFLED = ("AR", "dropout", "D-AR")  # shuffling would undo a swap


@dataclass(frozen=True)
class Study:
    question: str
    exhibits: Callable[[Scale], Iterator[Exhibit]]


def _arms(recipes: Sequence[str], data: Data, *models: str, seeds: int = 1) -> list[Arm]:
    shorts = {model: Path(model).name for model in models}
    if len(set(shorts.values())) < len(shorts):  # every exported folder is called `model`
        shorts = {model: model for model in models}
    return [
        Arm(f"{short}, {name}" if len(shorts) > 1 else name, data, model, _RECIPES[name], seeds=seeds)
        for model, short in shorts.items()
        for name in recipes
    ]


def _moved(arms: Sequence[Arm], places: Sequence[int]) -> list[Arm]:
    return [replace(arm, swap=place) for arm in arms for place in places]


def _also_longer(arms: Sequence[Arm]) -> list[Arm]:
    return [one for arm in arms for one in (arm, replace(arm, label=f"{arm.label}, twice as long", times=2))]


def _all_models(scale: Scale) -> tuple[str, ...]:
    return (scale.model, *scale.larger, *scale.rivals)


def _recipes(scale: Scale) -> Iterator[Exhibit]:
    single = _arms(("AR", "shuffle", "dropout", "D-AR"), "text", scale.model, seeds=scale.seeds)
    yield Exhibit("table-1", "Table 1: each recipe", "positions", single)
    joined = _arms(("D-AR", "D-AR + shuffle", "D-AR + dropout", "D-AR + both"), "text", scale.model, seeds=scale.seeds)
    yield Exhibit("table-f", "Table F: recipes combined", "positions", joined)


def _models(scale: Scale) -> Iterator[Exhibit]:
    yield Exhibit("table-2", "Table 2: models and sizes", "positions", _arms(_BOTH, "text", *_all_models(scale)))
    arms = _arms(_BOTH, "synthlang", scale.model, *(scale.rivals or scale.larger))
    yield Exhibit("figures-3-f", "Figures 3 (right) and F: models on SynthLang", "positions", arms)


def _swap(scale: Scale) -> Iterator[Exhibit]:
    recipes = _arms(_UNSHUFFLED, "text", scale.model, seeds=scale.swap_seeds)
    yield Exhibit("figure-4", "Figure 4: recipes", "moved", _moved(recipes, scale.places))
    models = _arms(_BOTH, "text", *_all_models(scale), seeds=scale.swap_seeds)
    yield Exhibit("figures-3-5", "Figures 3 (left) and 5: models", "moved", _moved(models, scale.costly_places))
    longer = _also_longer(_arms(_BOTH, "text", scale.model, scale.robust or scale.model))
    yield Exhibit("figures-6c-i", "Figures 6c and I: longer training", "moved", _moved(longer, scale.costly_places))
    plain = _arms(["AR"], "text", scale.model, *scale.rivals)
    yield Exhibit("table-c", "Table C: a later sentence moved to the front", "front", _moved(plain, (1, 3, 5)))


def _perplexity(scale: Scale) -> Iterator[Exhibit]:
    recipes = _moved(_arms(_UNSHUFFLED, "text", scale.model), scale.places)
    yield Exhibit("figure-6a", "Figure 6a: recipes", "perplexity", recipes)
    sizes = _moved(_arms(["AR"], "text", scale.model, *scale.larger), scale.costly_places)
    yield Exhibit("figure-6b", "Figure 6b: sizes", "perplexity", sizes)


def _lengths(scale: Scale) -> Iterator[Exhibit]:
    robust = scale.robust or scale.model
    sizes: dict[int, Data] = {5: "synthlang", 10: "10-facts", 20: "20-facts"}
    arms = [Arm(f"D-AR, {facts} sentences", data, robust, _DAR) for facts, data in sizes.items()]
    yield Exhibit("figure-g", "Figure G: longer documents", "positions", arms)
    yield Exhibit("figure-h", "Figure H: SynthID", "positions", _arms(["AR"], "synthid", scale.model, *scale.rivals))
    longer = _also_longer(_arms(["AR"], "synthid", robust))
    yield Exhibit("figure-j", "Figure J: SynthID, trained longer", "positions", longer)


def _attention(scale: Scale) -> Iterator[Exhibit]:
    yield Exhibit("figure-7", "Figure 7: the entropy of attention", "entropy", _arms(_BOTH, "text", scale.model))


def _yes_no(scale: Scale) -> Iterator[Exhibit]:
    arms = _arms(_BOTH, "yes-no", scale.model, scale.robust or scale.model)
    yield Exhibit("figure-8", "Figure 8: Yes/No questions", "yes-no", arms)


def _ablations(scale: Scale) -> Iterator[Exhibit]:
    def on(data: Data, *recipes: str) -> list[Arm]:
        return _arms(recipes, data, scale.model)

    ratios = [Arm(f"D-AR {r:g}", "text", scale.model, _DAR | {"recipe.noise_ratio": r}) for r in scale.noise_ratios]
    yield Exhibit("figure-k", "Figure K: the noise ratio", "positions", [*on("text", "AR"), *ratios])
    noised = on("text", "D-AR", "D-AR, no loss at noise", "D-AR on questions too")
    yield Exhibit("table-d", "Appendix D and table D: what is noised", "positions", noised)
    yield Exhibit("balance", "Appendix D: balanced questions", "positions", on("uneven", "AR", "AR, balanced"))
    reworded = on("uneven", "AR", "AR + paraphrases", "D-AR", "D-AR + paraphrases")
    yield Exhibit("table-e", "Table E: paraphrases", "positions", reworded)


def _floor_and_ceiling(scale: Scale) -> list[Arm]:
    whole = {"encoding.cut_vocabulary": False, "evaluation.analyse": False}
    untrained = [
        Arm(f"{Path(model).name}, {control.replace('_', ' ')}", "text", model, whole | {"recipe.control": control})
        for model in scale.chat or (scale.model,)
        for control in ("untrained", "open_book")
    ]
    return [*untrained, Arm(f"{Path(scale.model).name}, D-AR", "text", scale.model, _DAR)]


def _controls(scale: Scale) -> Iterator[Exhibit]:
    yield Exhibit("controls", "B.1 and 4.4: untrained and open-book", "controls", _floor_and_ceiling(scale))


def _judge(scale: Scale) -> Iterator[Exhibit]:
    yield Exhibit("verdicts", "Appendix C: a model as judge", "verdicts", _floor_and_ceiling(scale))


STUDIES = {
    "recipes": Study("Which recipe recalls the most, at each position?", _recipes),
    "models": Study("Do other models, and larger ones, lose later sentences too?", _models),
    "swap": Study("Is the same sentence recalled less when it stands later?", _swap),
    "perplexity": Study("Does a model need the sentences before one to say it?", _perplexity),
    "lengths": Study("Do longer documents and random ids deepen the bias?", _lengths),
    "attention": Study("Does noise sharpen attention?", _attention),
    "yes-no": Study("Does position matter when the answer is only Yes or No?", _yes_no),
    "ablations": Study("What in D-AR does the work, and what adds to it?", _ablations),
    "controls": Study("What did the model know before, and what can it read off the page?", _controls),
    "judge": Study("How many answers are right in other words?", _judge),
}
