"""What a sweep advises, in a few plain sentences: what to use, how sure that is, and the command that trains it."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from raybias.analysis.effects import Effect, Findings, parts_of
from raybias.analysis.stored import StoredSweep
from raybias.config.settings import is_active
from raybias.reporting.mlflow.uri import command_line
from raybias.reporting.table import Interval, interval_of
from raybias.reporting.verdict import TERMS, compared, longer_budget, scored, too_early, without_ranking
from raybias.results import layout
from raybias.results.records import Standing, TrialResult
from raybias.results.trials import Trial
from raybias.scoring.by_position import Scores
from raybias.strict import typed
from raybias.version import METHOD_VERSION

NEGLIGIBLE = 5  # points. An effect that is surely smaller makes no difference
_ENOUGH_SEEDS = 3


@dataclass(frozen=True)
class Advice:
    """What to use. While the recipes are still learning, `settings` holds only the budget to try."""

    paragraphs: tuple[str, ...]
    settings: dict[str, Any]  # by dotted key, to lay over the sweep's own
    trial: str | None = None  # that was trained with them
    commands: tuple[tuple[str, str], ...] = ()  # each with what it is for

    @property
    def text(self) -> str:
        return "\n".join([*self.paragraphs, *(f"{purpose}: {command}" for purpose, command in self.commands)])

    def __str__(self) -> str:
        return self.text


def findings_of(sweep: StoredSweep) -> Findings | None:
    """None unless there are two configurations to compare."""
    results = sweep.results
    if len(results.candidates) < 2:
        return None
    val, summary = cast(Scores, results.trial(results.candidates[0].name).val), results.objective.partition("_")[2]
    counts = [row.n for row in val.by_position if row.position != "1" or summary != "later"]
    even = len(counts) ** 2 / sum(1 / count for count in counts) if counts else val.n
    questions = {"overall": val.n, "later": sum(counts), "worst": min(counts, default=1)}.get(summary, round(even))
    trials = [sweep.trials[trial.name] for trial in results.trials if trial.name in sweep.trials]
    found = Findings(sweep.settings(), trials, questions)
    return found if found.factors else None


def advice_on(sweep: StoredSweep, found: Findings | None) -> Advice:
    results, words = sweep.results, _Words(sweep)
    if too_early(results):
        budget = dict([longer_budget(results)])
        said = [
            "The recipes cannot be ranked yet, because they are still learning their training text.",
            f"Train for longer: try {_as_arguments(budget)[0]}. So far, best on val is "
            f"{results.label(results.trial(results.best))}, which may only mean that it learns soonest.",
        ]
        again = command_line("sweep", "--preset", words.folder, *_as_arguments(budget))
        return Advice(explained(said, words.terms), budget, None, (("To run it", again),))
    if not found:
        chosen = words.settings_of(sweep.trials[results.best], ()) if results.best else {}
        return Advice(explained([without_ranking(results)], words.terms), chosen, results.best)

    leader_gain = interval_of(words.standing(found.leader).test_gain, results.gain_measure)
    proven = is_proven(found, leader_gain)
    choice = found.leader if proven or found.avoids_plain else found.plain
    settings = words.settings_of(choice, [factor.key for factor in found.factors])
    said = [words.headline(found, choice, proven), " ".join(words.evidence(found, choice))]
    said += [*words.effects(found), *words.ranges(found, choice)]
    kept = {} if sweep.manifest.settings.get("export", True) else {"export": True, "keep_checkpoints": True}
    commands = [("To train it", command_line("train", "--preset", words.folder, *_as_arguments(settings | kept)))]
    seeds, in_doubt = (
        sweep.settings().search.seeds,
        any(not e.is_clear and not _is_negligible(e) for e in found.effects),
    )
    can_grow = sweep.manifest.method_version == METHOD_VERSION and not (sweep.out / layout.REMOTE).is_file()
    if can_grow and in_doubt and seeds < _ENOUGH_SEEDS and len({trial.settings["seed"] for trial in found.trials}) == 1:
        more = command_line("sweep", "--resume", "--out", words.folder, f"search.seeds={seeds + 1}")
        commands.append(("To be surer", more))
    return Advice(explained(said, words.terms), settings, choice.name, tuple(commands))


def is_proven(found: Findings, test_gain: Interval | None) -> bool:
    """Whether the leader, which val alone chose, is worth leaving the plain configuration for."""
    if test_gain and test_gain.low > 0:
        return True
    leader, plain = found.leader, found.plain
    # A clear effect of a setting that the two share says nothing for the leader.
    differs = any(leader.settings.get(e.setting) != plain.settings.get(e.setting) for e in found.effects if e.is_clear)
    return found.shows_anything and (leader is plain or found.lead.low > 0 or differs)


def terms_of(sweep: StoredSweep) -> dict[str, str]:
    """What each abbreviation and each recipe's name means."""
    return {**TERMS, **sweep.settings().spec.results.terms}


def explained(paragraphs: Sequence[str], terms: Mapping[str, str]) -> tuple[str, ...]:
    """Each abbreviation is followed by its meaning, where it first appears."""
    left = {term: meaning for term, meaning in terms.items() if term.isupper()}

    def with_meaning(word: re.Match[str]) -> str:
        return f"{word[0]} ({left.pop(word[0])})" if word[0] in left else word[0]

    return tuple(re.sub(r"[\w=/+-]+", with_meaning, paragraph) for paragraph in paragraphs)


def setting_in_prose(key: str, in_prose: Mapping[str, str]) -> str:
    name = key.removeprefix("recipe.")
    return in_prose.get(name, name)


class _Words:
    def __init__(self, sweep: StoredSweep) -> None:
        self._sweep, self._results, self._own = sweep, sweep.results, sweep.settings()
        self._in_prose = self._own.spec.results.in_prose
        self.terms = terms_of(sweep)
        home = layout.home_of(sweep.out)
        near = isinstance(home, Path) and home.is_relative_to(Path.cwd()) and home.parent != Path.cwd()
        self.folder = str(cast(Path, home).relative_to(Path.cwd()) if near else home)

    def settings_of(self, trial: Trial, varied: Sequence[str]) -> dict[str, Any]:
        """Those that vary, and any other in which the trial differs from the sweep's."""
        base = self._own.flat()
        own = {key: value for key, value in trial.params.items() if key != "seed" and base.get(key, ...) != value}
        own = {key: trial.settings[key] for key in varied if key in trial.settings} | own
        return {key: value for key, value in own.items() if is_active(key, base | own)}

    def standing(self, trial: Trial) -> Standing | TrialResult:
        """A finalist's fresh seeds had no say in choosing it, so they are preferred."""
        return next((row for row in self._results.finalists if row.name == trial.name), self._results.row(trial.name))

    def headline(self, found: Findings, choice: Trial, proven: bool) -> str:
        if proven:
            return f"Use {self._named(choice, found)}."
        if choice is not found.plain:
            return (
                f"Use {self._named(choice, found)}, though it does not clearly beat {self._named(found.plain, found)}."
            )
        return f"Nothing that was tried clearly beats {self._named(choice, found)}, so keep to that."

    def evidence(self, found: Findings, choice: Trial) -> Iterator[str]:
        results, row = self._results, self.standing(choice)
        yield scored(results, f"That is trial {choice.name}, which", cast(Scores, row.test))
        if row.test_gain:
            yield compared(results, "It", row.test_gain)
        if choice is found.leader and found.simpler:
            simpler, lead = found.simpler
            yield f"The simpler {simpler.name} may do as well: the lead over it on val is {lead}."
        best = next((trial for trial in found.trials if trial.name == results.best), choice)
        if (rival := best if found.leader is choice else found.leader) is choice:
            return
        name, gain = results.label(results.trial(rival.name)), self.standing(rival).test_gain
        if rival is found.leader:
            yield compared(results, f"The most promising, {name},", gain) if gain else f"The most promising is {name}."
        elif rival is found.plain and found.avoids_plain:
            yield f"{name} is best on val, but its lead is within chance."
        elif parts_of(rival.recipe, rival.traits) > parts_of(choice.recipe, choice.traits):
            yield f"{name} is best on val, but it is less simple, and its lead is within chance."
        else:
            yield f"{name} is best on val, but its lead is within chance, and the other trials speak for this one."

    def effects(self, found: Findings) -> Iterator[str]:
        clear = [effect for effect in found.effects if effect.is_clear]
        unclear = [effect for effect in found.effects if not effect.is_clear and not _is_negligible(effect)]
        if clear:
            yield f"What mattered, in points on val: {'; '.join(f'{self._change(e)}, {e.points}' for e in clear)}."
        if none := [self._setting(effect.setting) for effect in found.effects if _is_negligible(effect)]:
            yield f"What made no difference, to within {NEGLIGIBLE} points: {', '.join(none)}."
        if unclear:
            spans = (f"{self._change(e)}, {e.points.low:+.0f} to {e.points.high:+.0f}" for e in unclear)
            yield f"No clear effect, which could be anywhere in these spans of points: {'; '.join(spans)}."

    def ranges(self, found: Findings, choice: Trial) -> Iterator[str]:
        said = []
        for curve in found.curves:
            key, (low, high), values = curve.factor.key, curve.as_good, list(curve.scores)
            name, switch = self._setting(key), self._own.spec.switch_of(key)
            if (low, high) == (values[0], values[-1]):
                sentence = f"the sweep cannot tell one {name} from another between {low:g} and {high:g}"
            elif low == high:
                sentence = f"the best {name} is {low:g}"
            else:
                sentence = f"any {name} from {low:g} to {high:g} may do as well as the best"
            if key not in choice.settings:
                sentence = f"if you do use {self._setting(switch) if switch else 'it'}, {sentence}"
            said.append(f"{sentence[0].upper()}{sentence[1:]}.")
        yield from [" ".join(said)] * bool(said)

    def _value(self, key: str, value: Any) -> str:
        return f"{self._setting(key)} {typed(value)}"

    def _named(self, trial: Trial, found: Findings) -> str:
        """The recipe's parts, then its other settings that vary."""
        wording = self._results.wording
        parts = [self._in_prose.get(part, part) for part in trial.recipe.split("+")]
        plain = wording.baseline if wording.baseline in self.terms else wording.baseline_in_prose
        keys = [*trial.traits.shown_keys, *(f.key for f in found.factors if f.key not in trial.traits.named_keys)]
        own = [self._value(key, trial.settings[key]) for key in dict.fromkeys(keys) if key in trial.settings]
        return (plain if trial.traits.role == "baseline" else " + ".join(parts)) + f", with {' and '.join(own)}" * bool(
            own
        )

    def _setting(self, key: str) -> str:
        return setting_in_prose(key, self._in_prose)

    def _change(self, effect: Effect) -> str:
        if (effect.before, effect.after) == (False, True) and isinstance(effect.after, bool):
            return self._setting(effect.setting)
        return f"{self._value(effect.setting, effect.after)} in place of {typed(effect.before)}"


def _is_negligible(effect: Effect) -> bool:
    return not effect.is_clear and max(-effect.points.low, effect.points.high) <= NEGLIGIBLE


def _as_arguments(settings: Mapping[str, Any]) -> list[str]:
    return [f"{key}={value if isinstance(value, str) else json.dumps(value)}" for key, value in settings.items()]
