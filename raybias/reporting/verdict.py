"""A sweep's scores and gains in sentences, and what to beware of in them."""

from collections.abc import Iterator
from typing import cast

from raybias.reporting.table import interval_of
from raybias.results.ranking import CONFIRM, SEED
from raybias.results.records import LEARNED, Cost, SweepResult, TrialResult
from raybias.scoring.by_position import Scores
from raybias.scoring.predictions import rule_of
from raybias.version import method_fault

APART = "A trial that trains on questions about val and test documents is ranked apart; publish its score apart too."
OVERLAP = "the written questions ask about the tested facts"
UNMATCHED = "There is no gain, as the baseline has not run under each winner's other settings; see --resume."
_SUMMARIES = {"mean": "as the mean over positions", "overall": "over all questions", "later": "on later sentences"}
TERMS = {
    "EM": "exact match: the percentage of answers that are exactly right",
    "F1": "the percentage of words that an answer shares with the right one",
    "MATCH": "the percentage of answers that are right, however their numbers and marks are written",
    "OVERLAP": "the percentage of words and numbers that an answer shares with the right one",
}
_MOST_NAMES = 4
_EQUAL_COST = 1.1  # times the baseline's tokens


def without_ranking(results: SweepResult) -> str:
    """What can be said of a sweep that has no two recipes to compare."""
    if not (ranked := results.ranked):
        return "No recipe finished, so none is named best."
    trial = results.row(results.best) if results.best else ranked[0]
    alone, plain = scored(results, results.label(trial), cast(Scores, trial.test)), results.wording.baseline_in_prose
    if not results.best:
        return f"{alone} It is {'ranked apart' if trial.ranked_apart else 'no finished recipe'}, so none is named best."
    if results.baseline:
        return f"{alone} That is {plain}, and no other recipe is ranked with it."
    return f"{alone} There is no run of {plain} under the same settings to compare it with."


def too_early(results: SweepResult) -> bool:
    """Whether the winner, its baseline or most of the recipes are still learning."""
    trials = results.candidates
    learning = [trial.name for trial in trials if trial.still_learning]
    return len(trials) > 1 and (
        2 * len(learning) > len(trials) or not {results.best, results.baseline}.isdisjoint(learning)
    )


def longer_budget(results: SweepResult) -> tuple[str, float]:
    """The setting and value to try, for the trials that are still learning."""
    longest = max((trial for trial in results.candidates if trial.still_learning), key=lambda trial: trial.tokens or 0)
    return longest.longer_budget


def _still_learning(results: SweepResult) -> Iterator[str]:
    if not (learning := [trial for trial in results.candidates if trial.still_learning]):
        return
    key, budget = longer_budget(results)
    names = ", ".join(trial.name for trial in learning[:_MOST_NAMES]) + ", ..." * (len(learning) > _MOST_NAMES)
    so = "so the recipes cannot be ranked yet" if too_early(results) else "and may score higher with more training"
    yield (
        f"{len(learning)} of {len(results.candidates)} trial(s) are still learning ({names}), {so}. Each gets less "
        f"than {LEARNED}% of its documents' tokens or of its training questions right. Try {key}={budget:.10g}."
    )


def scored(results: SweepResult, subject: str, test: Scores) -> str:
    if (found := interval_of(test, results.gain_measure)) is None:
        return f"{subject} has no score, as no test question has a position."
    seeds = "one seed" if test.seeds == 1 else f"{test.seeds} seeds"
    return f"{subject} scores {found} in {measure_in_prose(results)}, on {seeds}."


def compared(results: SweepResult, subject: str, gain: Scores) -> str:
    """States a gain, whose interval includes the chance in training."""
    plain = results.wording.baseline_in_prose
    if (found := interval_of(gain, results.gain_measure, "+")) is None:
        return f"No test question has a position to compare it with {plain} by."
    outcome = "a clear gain" if found.low > 0 else "a clear loss" if found.high < 0 else "which chance could explain"
    return f"{subject} gains {found} points on test over {plain}, {outcome}."


def cautions(results: SweepResult) -> list[str]:
    """What a reader of the ranking must know before acting on it."""
    about_best = _about_best(results, results.row(results.best)) if results.best else ()
    apart = [APART] * any(trial.ranked_apart for trial in results.ranked)
    faults = dict.fromkeys(method_fault(trial.method_version) for trial in results.trials)
    return [*filter(None, faults), *_still_learning(results), *_against_retrieval(results), *about_best, *apart]


def disagreement(scores: Scores) -> str:
    both = f"EM is {scores.em_overall:.1f} and MATCH {scores.estimate('match_overall').value:.1f}"
    return (
        f"SQuAD's rule, which ignores signs and symbols, and raybias's own disagree on {scores.disagreements:,} of "
        f"{scores.n:,} answers: {both}. The predictions have both for each answer."
    )


def forgetting(trial: TrialResult) -> str | None:
    if not (found := trial.unrelated_perplexity):
        return None
    before, after = ("too high to count" if one is None else f"{one:,.1f}" for one in (found.before, found.after))
    return f"Its perplexity on unrelated text was {before} before training, and is {after} after."


def _about_best(results: SweepResult, best: TrialResult) -> Iterator[str]:
    wording, baselines = results.wording, results.baselines
    if baselines and not results.baseline:
        yield f"It has no gain, as {wording.baseline} has not run under its other settings; see --resume."
    elif baselines and baselines[0].name != results.baseline:
        yield f"Its baseline is {results.baseline}, but {results.label(baselines[0])} does better on val."
    plain = results.trial(results.baseline).tokens if results.baseline else None
    if wording.token_budget and plain and (ratio := (best.tokens or 0) / plain) > _EQUAL_COST:
        yield f"It read {ratio - 1:.0%} more tokens than {wording.baseline}; {wording.token_budget} evens that out."
    failed = [trial for trial in results.trials if trial.rerun_of and trial.status == "failed"]
    if short := sorted({str(trial.rerun_of) for trial in failed if trial.chosen_by in (SEED, CONFIRM)}):
        yield f"A further seed of {', '.join(short)} failed, and is in no mean; --resume tries again."
    reruns = {str(trial.rerun_of) for trial in failed if trial.chosen_by not in (SEED, CONFIRM)}
    if dropped := sorted(reruns - {finalist.name for finalist in results.finalists}):
        yield f"A rerun of {', '.join(dropped)} failed, so it is not among the finalists; --resume tries again."
    others = [trial for trial in results.ranked if trial.name != best.name and not trial.ranked_apart]
    level = [trial for trial in others if results.on_val(trial) >= results.on_val(best)]
    tied = [trial.name for trial in level if results.on_val(trial) == results.on_val(best)]
    if floors := [words for name, words in wording.floors.items() if any(t.recipe.startswith(name) for t in level)]:
        yield f"On val, {'it does not beat' if results.finalists else 'no recipe beats'} {floors[0]}."
    elif tied and not results.finalists:
        yield f"It ties on val with {', '.join(tied[:3])}{f' and {len(tied) - 3} more' * (len(tied) > 3)}."
    if (test := results.trial(best.name).test) and test.disagreements:
        yield disagreement(test)
    yield from filter(None, [*best.remarks, forgetting(best)])


def _against_retrieval(results: SweepResult) -> Iterator[str]:
    if not (retrieval := results.retrieval):
        return
    metric = rule_of(results.objective)[1]
    trial, gain = results.trial(retrieval.trial), interval_of(retrieval.trial_gain, overall := f"{metric}_overall", "+")
    assert trial.test
    assert gain
    ahead = "The trained model" if gain.value > 0 else "Retrieval"
    outcome = f"{ahead} wins" if gain.low > 0 or gain.high < 0 else f"{ahead} is ahead, but not clearly"
    yield (
        f"{outcome if gain.value else 'It is a tie'}: on the same {retrieval.n:,} questions {trial.name} scores "
        f"{getattr(trial.test, overall):.1f} {metric.upper()} and retrieval {getattr(retrieval, overall):.1f}, "
        f"a difference of {gain}. "
        f"The model {_cost(retrieval.trial_cost)}; retrieval {_cost(retrieval.cost)}."
    )
    if assisted := results.assisted:
        yield (
            f"Assisted by a search, as `raybias ask` answers, it scores {getattr(assisted, overall):.1f}, a difference "
            f"of {interval_of(assisted.gain, overall, '+')} from retrieval, and declines {assisted.declined:.0f}%."
        )
    if retrieval.on_written_questions:
        yield "Models wrote these questions and answers, which can favour either side. Compare on your own questions."


def _cost(cost: Cost) -> str:
    size = f"has {cost.parameters / 1e6:,.0f}M parameters and " if cost.parameters else ""
    return f"{size}takes {cost.seconds_per_answer:.2f} s an answer"


def measure_in_prose(results: SweepResult) -> str:
    return f"test {results.metric.upper()} {_SUMMARIES[results.gain_measure.partition('_')[2]]}"
