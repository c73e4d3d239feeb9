"""Prints what a sweep would do, without starting Ray, downloading or writing anything."""

from pathlib import Path

from raybias.corpus.records import Corpus
from raybias.corpus.synthlang import SynthLang, generate
from raybias.distributed.capacity import Capacity
from raybias.distributed.cluster import running_cluster
from raybias.distributed.sweeping import first_line
from raybias.errors import InputError
from raybias.reporting.corpus_view import corpus_line
from raybias.reporting.store import resolve_uri, without_secrets
from raybias.reporting.terminal import Terminal
from raybias.sweep.folder import check_unchanged
from raybias.sweep.plan import Plan, make_plan
from raybias.sweep.settings import Range, SweepSettings, switch_of


def show_plan(terminal: Terminal, preset: str, settings: SweepSettings, out: Path, resume: bool) -> None:
    address, capacity = running_cluster(), Capacity.of_this_machine()
    terminal.say(first_line(preset, settings, f"the Ray cluster at {address}" if address else capacity), "bold")
    plan = make_plan(settings, dry_run=True)
    if resume:
        check_unchanged(plan, out)
    unchecked = [*plan.unchecked, "the model's weights, and whether they fit in memory", "the tracking store"]

    corpus = generate(plan.corpus) if isinstance(plan.corpus, SynthLang) else plan.corpus
    if isinstance(corpus, Corpus):
        terminal.say(f"Corpus: {corpus_line(corpus.summary())}")
        for note in dict.fromkeys(n for variant in plan.encodings() for n in plan.tokenize(corpus, variant)[1]):
            terminal.say(f"Note: {note}")
    for note in plan.notes:
        terminal.say(f"Note: {note}")
    _show_trials(terminal, plan)
    if address:
        unchecked.append("the size of the cluster")
    else:
        try:
            concurrent = min(capacity.concurrent_trials(settings.resources), plan.search.most_concurrent)
            terminal.say(f"{concurrent} at a time, on {'CUDA' if capacity.uses_cuda(settings.resources) else 'CPU'}")
        except InputError as error:
            terminal.say(f"Warning: this sweep cannot run here: {error}", "yellow")

    terminal.say("\nSettings", "bold")
    for key, value in settings.flat().items():
        unused = settings.corpus and key.startswith("synthlang")
        if not (unused or key in ("search.space", "search.start_with")):
            terminal.say(f"  {key}={_typed(value)}")
    terminal.say(f"\nOutput  {out}\nMLflow  {without_secrets(resolve_uri(settings.tracking.uri))}")
    terminal.say("\nNot checked", "bold")
    for what in unchecked:
        terminal.say(f"  {what}")


def _show_trials(terminal: Terminal, plan: Plan) -> None:
    search, settings = plan.search, plan.settings
    terminal.say(f"\n{search.trials} trials, judged by val {settings.search.objective}", "bold")
    plain = settings.with_params(search.fixed[0].params).of_trial()
    for number, proposal in enumerate(search.fixed, start=1):
        trial = settings.with_params(proposal.params)
        changed = [f"{k}={_typed(v)}" for k, v in trial.of_trial().items() if k not in plain or plain[k] != v]
        terminal.say(f"  {number:02d}-{trial.recipe.name} ({proposal.chosen_by}) {' '.join(changed)}".rstrip())
    if sampled := search.trials - len(search.fixed):
        terminal.say(f"  {sampled} more from Optuna: at random until {search.random_start} have finished, then by TPE")
        for key, dimension in settings.search.space.items():
            values = (
                f"{dimension.low:g} to {dimension.high:g}{', log scale' * dimension.log}"
                if isinstance(dimension, Range)
                else ", ".join(map(_typed, dimension))
            )
            terminal.say(f"    {key}: {values}" + (f", when {switch_of(key)} is on" if switch_of(key) else ""))


def _typed(value: object) -> str:
    """A value as it would be typed after `key=`."""
    return "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
