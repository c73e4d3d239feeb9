"""Turns a study's arms into sweeps: one for each corpus and model, since those decide the machines."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from raybias.config.entries import from_argument
from raybias.config.presets import CUT_VOCABULARY, load_settings
from raybias.config.settings import SweepSettings
from raybias.corpus.records import Corpus
from raybias.errors import InputError
from raybias.recipes.settings import NAMED
from raybias.studies import corpora
from raybias.studies.catalogue import STUDIES
from raybias.studies.design import GUESSING, Arm, Data, Exhibit
from raybias.studies.scales import SCALES, Scale
from raybias.tasks.settings import Params

_OWN_KEYS = {"task", "name", "export", "evaluation.analyse", "encoding.swap", "synthlang.facts", "synthlang.yes_no"}
_OWN_KEYS |= {f"recipe.{key}" for key in (*NAMED, "noise_loss", "noise_questions")}
_EVERY_SWEEP = (
    *("search.method=optuna", "search.baselines=false", "search.space={}", "search.start_with=[]"),
    *("search.reuse=true", "evaluation.analyse=true", "export=false", "keep_checkpoints=false"),
)
_GENERATED = {"10-facts": "synthlang.facts=10", "20-facts": "synthlang.facts=20", "yes-no": "synthlang.yes_no=true"}


@dataclass
class Group:
    """The trials of one sweep."""

    data: Data
    preset: str
    shared: tuple[str, ...]  # overrides
    built: Corpus | None  # which must be stored before the sweep can name it
    settings: SweepSettings
    points: dict[str, Params] = field(default_factory=dict)  # by `settings.identity`

    def params_of(self, arm: Arm) -> list[Params]:
        """One for each seed."""
        flat = self.settings.flat()
        length = next(key for key in (*self.settings.spec.budget_keys, "training.steps") if flat[key])
        changed = (
            arm.params | {"encoding.swap": arm.swap} | ({length: flat[length] * arm.times} if arm.times > 1 else {})
        )
        return [changed | {"seed": (self.settings.seed + turn) % 2**32} for turn in range(arm.seeds)]

    @property
    def overrides(self) -> tuple[str, ...]:
        points = list(self.points.values())
        return (*self.shared, f"search.start_with={json.dumps(points)}", f"search.trials={len(points)}")


class Design:
    def __init__(
        self, name: str, preset: str, overrides: Sequence[str], compare: Sequence[str] = (), seeds: int | None = None
    ) -> None:
        if name not in STUDIES:
            raise InputError(f"{name}: no such study; the studies are {', '.join(STUDIES)}")
        if preset not in SCALES:
            raise InputError(f"--preset {preset}: a study's presets are {' and '.join(SCALES)}")
        entries = [entry for argument in overrides for entry in from_argument(argument)]
        if taken := next((e for e in entries if e.key in _OWN_KEYS or e.key.startswith("search")), None):
            raise InputError(f"{taken.where}: the study decides {taken.key}; to choose it, use `raybias sweep`")
        typed = {entry.key: entry.value for entry in entries}
        self.name, self.question, self.typed = name, STUDIES[name].question, tuple(overrides)
        self.scale = _chosen(SCALES[preset], typed, compare, seeds)
        self.exhibits = _merged([self._placed(exhibit) for exhibit in STUDIES[name].exhibits(self.scale)])
        self.groups: dict[tuple[Data, str], Group] = {}
        for arm in (arm for exhibit in self.exhibits for arm in exhibit.arms):
            if (arm.data, arm.model) not in self.groups:
                self.groups[arm.data, arm.model] = self._group(arm.data, arm.model)
            group = self.groups[arm.data, arm.model]
            for params in group.params_of(arm):
                group.points.setdefault(group.settings.identity(params), params)
        if idle := next(self._idle(compare, seeds), None):
            raise InputError(f"{idle}: has no effect on this study")

    def _idle(self, compare: Sequence[str], seeds: int | None) -> Iterator[str]:
        exhibits = STUDIES[self.name].exhibits
        if seeds and list(exhibits(self.scale)) == list(exhibits(replace(self.scale, seeds=0, swap_seeds=0))):
            yield "--seeds"
        yield from (f"--compare {model}" for model in compare if model not in {used for _, used in self.groups})
        yield from (one for one in self.typed if not any(_acts_on(one, data) for data, _ in self.groups))

    def _placed(self, exhibit: Exhibit) -> Exhibit:
        stand_ins: dict[Data, Data] = {"uneven": "text"} if self.scale.has_text else {"text": "synthlang"}
        arms = [replace(arm, data=stand_ins.get(arm.data, arm.data)) for arm in exhibit.arms]
        if exhibit.kind in ("positions", "controls", "verdicts") and arms[0].data == "text":
            arms.append(Arm(GUESSING, "text", self.scale.model, {"recipe.question_share": 1.0}))
        return replace(exhibit, arms=arms)

    def _group(self, data: Data, model: str) -> Group:
        scale, built = self.scale, None
        preset = scale.text_preset if data == "text" else scale.synthetic_preset
        typed = (*(argument for argument in self.typed if _acts_on(argument, data)), f"model={model}")
        if data in ("uneven", "synthid"):
            settings = load_settings(preset, typed)
            people = settings.spec.generated_corpus(settings)
            if people is None:
                raise InputError("synthlang=null: this study generates its corpus from those settings")
            built = corpora.uneven(people) if data == "uneven" else corpora.synthid(people, scale.ids)
            typed = tuple(argument for argument in typed if _acts_on(argument, "text"))
        # A study compares models under one vocabulary, and keeps none of them for use.
        vocabulary = f"{CUT_VOCABULARY}={load_settings(preset).encoding.cut_vocabulary}"
        shared = (*_EVERY_SWEEP, vocabulary, *typed, *filter(None, [_GENERATED.get(data)]))
        return Group(data, preset, shared, built, load_settings(preset, shared))


def _acts_on(argument: str, data: Data) -> bool:
    return not argument.startswith(("synthlang.", "synthlang=") if data == "text" else "corpus=")


def _chosen(scale: Scale, typed: Params, compare: Sequence[str], seeds: int | None) -> Scale:
    """A model of the user's stands in for all of the scale's, which are not its family."""
    if typed.get("model"):
        scale = replace(scale, model=typed["model"], larger=(), rivals=(), robust=None, chat=())
    if compare:
        scale = replace(scale, larger=tuple(compare), rivals=tuple(compare))
    if seeds:
        scale = replace(scale, seeds=seeds, swap_seeds=seeds)
    return replace(scale, has_text=scale.has_text or bool(typed.get("corpus")))


def _merged(exhibits: Sequence[Exhibit]) -> list[Exhibit]:
    """Where SynthLang stands in for real text, two exhibits can be the same."""
    kept: list[Exhibit] = []
    for exhibit in exhibits:
        if kept and (kept[-1].kind, kept[-1].arms) == (exhibit.kind, exhibit.arms):
            kept[-1] = replace(kept[-1], heading=f"{kept[-1].heading}; {exhibit.heading}")
        else:
            kept.append(exhibit)
    return kept
