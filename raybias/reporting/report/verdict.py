"""The sentence with which a report begins."""

from raybias.reporting.leaderboard import Results, TrialEntry, entry_named, label, ranked, recipes_of
from raybias.reporting.sheets import interval_of
from raybias.scoring.by_position import Scores

_SUMMARIES = {"mean": "as the mean over positions", "overall": "over all questions", "later": "on later sentences"}


def verdict(results: Results) -> str:
    if not results["best"]:
        if not (scored := ranked(results)):
            return "No recipe finished, so none is named best."
        reason = "ranked apart" if scored[0]["ranked_apart"] else "no finished recipe"
        return f"{_alone(results, scored[0])} It is {reason}, so none is named best."
    best, finalists = entry_named(results, results["best"]), results.get("finalists") or []
    name, plain = label(best, results), plain_name(results)
    if not results["baseline"]:
        return f"{_alone(results, best)} There is no run of {plain} under the same settings to compare it with."
    # A finalist's gain is over its fresh seeds, so it is preferred to that of the trial itself.
    gains = [(entry_named(results, row["name"]), row["test_gain"]) for row in [*finalists, *recipes_of(results)]]
    rivals = [(trial, gain) for trial, gain in gains if gain]
    if results["best"] != results["baseline"]:
        return f"Best on val is {name}. {compared(results, 'It', next(g for t, g in rivals if t is best))}"
    if not rivals:
        return f"Best on val is {plain}, and no finished recipe can be compared with it."
    rival, gain = rivals[0]
    return f"Best on val is {plain} itself. {compared(results, f'The next, {label(rival, results)},', gain)}"


def compared(results: Results, subject: str, gain: Scores) -> str:
    """A difference is called clear only over several seeds."""
    key, words = _measure(results)
    if (found := interval_of(gain, key, "+")) is None:
        return f"No test question has a position to compare it with {plain_name(results)} by."
    seeds = "one seed" if gain["seeds"] == 1 else f"{gain['seeds']} seeds"
    figure = f"{subject} gains {found} points over {plain_name(results)} in {words}, on {seeds}"
    if found.low <= 0 <= found.high:
        return f"{figure}: no clear difference."
    if gain["seeds"] == 1:
        return f"{figure}. Seeds vary by more than that interval shows; search.finalists repeats the top recipes."
    return f"{figure}: a clear {'gain' if found.low > 0 else 'loss'}."


def plain_name(results: Results) -> str:
    return "the biased reader" if results.get("task") == "reader" else "plain training"


def measure_key(results: Results) -> str:
    """The objective; but the worst position has no paired gain, so there the mean stands in."""
    return str(results["objective"]).replace("worst", "mean")


def _alone(results: Results, trial: TrialEntry) -> str:
    key, words = _measure(results)
    if (score := interval_of(trial["test"], key)) is None:
        return f"No test question has a position to score {label(trial, results)} by."
    return f"{label(trial, results)} scores {score} {words}, on one seed."


def _measure(results: Results) -> tuple[str, str]:
    metric, summary = (key := measure_key(results)).split("_")
    return key, f"test {metric.upper()} {_SUMMARIES[summary]}"
