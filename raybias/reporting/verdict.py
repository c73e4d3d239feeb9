"""What a sweep found, in sentences: which recipe is best, how sure that is, and what to beware of."""

from collections.abc import Iterator

from raybias.reporting.table import interval_of
from raybias.results.records import LEARNED, Cost, SweepResult, TrialResult
from raybias.scoring.by_position import Scores
from raybias.scoring.predictions import rule_of
from raybias.version import method_fault

APART = "A trial that trains on questions about val and test documents is ranked apart; publish its score apart too."
OVERLAP = "the written questions ask about the tested facts"
UNMATCHED = "There is no gain, as the baseline has not run under each winner's other settings; see --resume."
_SUMMARIES = {"mean": "as the mean over positions", "overall": "over all questions", "later": "on later sentences"}
_MOST_NAMES = 4
_EQUAL_COST = 1.1  # times the baseline's tokens


def verdict(results: SweepResult) -> str:
    """The sentence with which a report begins."""
    if not results.best:
        if not (scored := results.ranked):
            return "No recipe finished, so none is named best."
        reason = "ranked apart" if scored[0].ranked_apart else "no finished recipe"
        return f"{_alone(results, scored[0])} It is {reason}, so none is named best."
    if too_early(results):
        return f"The recipes cannot be ranked yet. So far, best on val is {results.label(results.trial(results.best))}."
    best, plain = results.trial(results.best), results.wording.baseline_in_prose
    if not results.baseline:
        return f"{_alone(results, best)} There is no run of {plain} under the same settings to compare it with."
    # A finalist's gain is over its fresh seeds, so it is preferred to that of the trial itself.
    gains = {row.name: row.test_gain for row in results.finalists if row.test_gain}
    gains |= {t.name: t.test_gain for t in results.candidates if t.test_gain and t.name not in gains}
    if results.best != results.baseline:
        return f"Best on val is {results.label(best)}. {compared(results, 'It', gains[best.name])}"
    if not gains:
        return f"Best on val is {plain}, and no finished recipe can be compared with it."
    rival = results.trial(next(iter(gains)))
    return (
        f"Best on val is {plain} itself. {compared(results, f'The next, {results.label(rival)},', gains[rival.name])}"
    )


def too_early(results: SweepResult) -> bool:
    """Whether the winner, its baseline or most of the recipes are still learning."""
    trials = results.candidates
    learning = [trial.name for trial in trials if trial.still_learning]
    return len(trials) > 1 and (
        2 * len(learning) > len(trials) or not {results.best, results.baseline}.isdisjoint(learning)
    )


def _still_learning(results: SweepResult) -> Iterator[str]:
    if not (learning := [trial for trial in results.candidates if trial.still_learning]):
        return
    longest = max(learning, key=lambda trial: trial.tokens or 0)
    key = longest.traits.budget_key
    names = ", ".join(trial.name for trial in learning[:_MOST_NAMES]) + ", ..." * (len(learning) > _MOST_NAMES)
    so = "so the recipes cannot be ranked yet" if too_early(results) else "and may score higher with more training"
    yield (
        f"{len(learning)} of {len(results.candidates)} trial(s) are still learning ({names}), {so}. Each gets less than "
        f"{LEARNED}% of its documents' tokens or of its training questions right. Try {key}={2 * longest.settings[key]:.10g}."
    )


def compared(results: SweepResult, subject: str, gain: Scores) -> str:
    """States a gain. It is called clear only over several seeds."""
    plain = results.wording.baseline_in_prose
    if (found := interval_of(gain, results.gain_measure, "+")) is None:
        return f"No test question has a position to compare it with {plain} by."
    seeds = "one seed" if gain.seeds == 1 else f"{gain.seeds} seeds"
    figure = f"{subject} gains {found} points over {plain} in {_measure(results)}, on {seeds}"
    if found.low <= 0 <= found.high:
        return f"{figure}: no clear difference."
    if gain.seeds == 1:
        return f"{figure}. Seeds vary by more than that interval shows; search.finalists repeats the top recipes."
    return f"{figure}: a clear {'gain' if found.low > 0 else 'loss'}."


def cautions(results: SweepResult) -> list[str]:
    """What a reader of the ranking must know before acting on it."""
    about_best = _about_best(results, results.trial(results.best)) if results.best else ()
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
    failed = {trial.rerun_of for trial in results.trials if trial.rerun_of and trial.status == "failed"}
    if dropped := sorted(failed - {finalist.name for finalist in results.finalists}):
        yield f"A rerun of {', '.join(dropped)} failed, so it is not among the finalists; --resume tries again."
    others = [trial for trial in results.ranked if trial is not best and not trial.ranked_apart]
    level = [trial for trial in others if results.on_val(trial) >= results.on_val(best)]
    tied = [trial.name for trial in level if results.on_val(trial) == results.on_val(best)]
    if floors := [words for name, words in wording.floors.items() if any(t.recipe.startswith(name) for t in level)]:
        yield f"On val, {'it does not beat' if results.finalists else 'no recipe beats'} {floors[0]}."
    elif tied and not results.finalists:
        yield f"It ties on val with {tied[0]}."
    if best.test and best.test.disagreements:
        yield disagreement(best.test)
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
    if retrieval.on_written_questions:
        yield "Models wrote these questions and answers, which can favour either side. Compare on your own questions."


def _cost(cost: Cost) -> str:
    size = f"has {cost.parameters / 1e6:,.0f}M parameters and " if cost.parameters else ""
    return f"{size}takes {cost.seconds_per_answer:.2f} s an answer"


def _alone(results: SweepResult, trial: TrialResult) -> str:
    if (score := interval_of(trial.test, results.gain_measure)) is None:
        return f"No test question has a position to score {results.label(trial)} by."
    return f"{results.label(trial)} scores {score} {_measure(results)}, on one seed."


def _measure(results: SweepResult) -> str:
    return f"test {results.metric.upper()} {_SUMMARIES[results.gain_measure.partition('_')[2]]}"
