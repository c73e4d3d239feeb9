"""Prints what a sweep would do, without starting Ray, downloading or writing anything."""

from raybias.analysis.stored import own_corpus
from raybias.config.settings import Range, SweepSettings, serves
from raybias.corpus.checks import refuse_spoiled
from raybias.corpus.records import Corpus
from raybias.corpus.synthetic.people import generate
from raybias.corpus.synthetic.synthlang import SynthLang
from raybias.corpus.text.words import CHARACTERS_PER_TOKEN
from raybias.errors import InputError
from raybias.hardware.capacity import Capacity
from raybias.io.storage import Location
from raybias.modeling.memory import GIB
from raybias.reporting.corpus_view import corpus_line
from raybias.reporting.mlflow.uri import resolve_uri, without_secrets
from raybias.reporting.terminal import Terminal
from raybias.results import layout
from raybias.results.manifest import read_manifest
from raybias.strict import typed
from raybias.sweep.folder import store_of_a_job
from raybias.sweep.planning.costs import SHARE_OF_PEAK, estimate_costs
from raybias.sweep.planning.plan import Plan, make_plan
from raybias.sweep.planning.sizing import Room, Sizing, fit
from raybias.sweep.request import Request
from raybias.sweep.resume import check_unchanged
from raybias.tasks.plan import Inputs
from raybias.tasks.settings import Params


def show_plan(terminal: Terminal, request: Request, capacity: Capacity | None) -> None:
    """`capacity` is None for a cluster whose file does not describe its machines."""
    with request.claimed(capacity is None or capacity.is_gpu_cluster) as sweep:
        settings, out = sweep.settings, sweep.out
        terminal.say(sweep.headline(capacity or f"the cluster of {without_secrets(str(request.cluster))}"), "bold")
        resumed = out if request.resume and not request.cluster else None
        plan = make_plan(settings, dry_run=True, recipe_files=sweep.recipe_files, resumed=resumed)
        if not request.resume:
            refuse_spoiled(plan.corpus, settings.corpus)
        earlier = read_manifest(resumed) if resumed else None
    unchecked = [*plan.unchecked, "the model's weights", "the tracking store"]

    corpus = generate(plan.corpus) if isinstance(plan.corpus, SynthLang) else plan.corpus
    tokenized, notes = plan.prepare(corpus, dry_run=True) if isinstance(corpus, Corpus) else ({}, plan.notes)
    unchecked += {what for v in plan.variants(plan.task.input_keys) if (what := plan.task.too_costly_for_a_dry_run(v))}
    if isinstance(corpus, Corpus):
        terminal.say(f"Corpus: {corpus_line(corpus.summary())}")
    for note in notes:
        terminal.say(f"Note: {note}")
    _show_trials(terminal, plan, tokenized)
    terminal.say()
    plain, tokens = _resolved(plan, plan.search.first, tokenized)
    count = _show_tokens(terminal, plan, plain, tokens)
    workers = earlier.settings["resources.workers"] if earlier else None
    sizing = _show_fit(terminal, plan, capacity, workers, unchecked)
    if sizing and capacity:
        plan = sizing.plan
        if sizing.room.cuda and not sizing.hopeless:
            _show_costs(terminal, sizing, capacity, plain, count, unchecked)
    if earlier:
        check_unchanged(out, earlier, plan.definition)
        own_corpus(out)
    _show_settings(terminal, _resolved(plan, {}, tokenized)[0], layout.home_of(out), remote=bool(request.cluster))
    terminal.say("\nNot checked", "bold")
    for what in unchecked:
        terminal.say(f"  {what}")


def _resolved(plan: Plan, params: Params, tokenized: dict[str, Inputs | None]) -> tuple[SweepSettings, Inputs | None]:
    """A trial's settings, and its tokens if a dry run could make them."""
    rough = plan.settings.with_params(params)
    tokens = tokenized.get(plan.task.inputs_name(rough)) if rough.model in plan.sources else None
    return plan.trial(params, tokens), tokens


def _show_trials(terminal: Terminal, plan: Plan, tokenized: dict[str, Inputs | None]) -> None:
    search, settings = plan.search, plan.settings
    terminal.say(f"\n{search.trials} trial(s), judged by val {settings.search.objective}", "bold")
    plain = _resolved(plan, search.first, tokenized)[0].of_trial()
    for number, proposal in enumerate(search.fixed, start=1):
        trial = _resolved(plan, proposal.params, tokenized)[0]
        changed = [f"{k}={typed(v)}" for k, v in trial.of_trial().items() if k not in plain or plain[k] != v]
        terminal.say(f"  {number:02d}-{trial.recipe_name} ({proposal.chosen_by}) {' '.join(changed)}".rstrip())
    if sampled := search.trials - len(search.fixed):
        terminal.say(f"  {sampled} more from the search: at random up to trial {search.random_start}, then guided")
        for key, dimension in settings.search.space.items():
            values = (
                f"{dimension.low:g} to {dimension.high:g}{', log scale' * dimension.log}"
                if isinstance(dimension, Range)
                else ", ".join(map(typed, dimension))
            )
            switch = settings.spec.switch_of(key)
            terminal.say(f"    {key}: {values}" + (f", when {switch} is on" if switch else ""))
    if settings.search.baselines:
        terminal.say("  then the baseline under the best trial's other settings, unless that has run")
    if search.matches:
        terminal.say(f"  and {len(search.matches)} more baseline(s), under the other settings of those trials")
    if settings.search.seeds > 1:
        terminal.say(f"  each of these on {settings.search.seeds} seeds")
    if search.confirms:
        terminal.say("  then the two leaders again, on a further seed")
    if settings.search.finalists:
        finalists, seeds = settings.search.finalists, settings.search.reruns
        terminal.say(f"  then the best {finalists} and the baseline again, each on {seeds} fresh seeds")


def _show_tokens(terminal: Terminal, plan: Plan, plain: SweepSettings, tokens: Inputs | None) -> float:
    known = tokens or plan.task.lengths
    how = "" if tokens else f", at {CHARACTERS_PER_TOKEN} characters each" if known else ", if every sample is full"
    name = plain.spec.results.wording.baseline_in_prose if plain.traits.role == "baseline" else plain.recipe_name
    count = float(f"{plan.task.tokens_read(plain, tokens):.2g}")
    terminal.say(f"Tokens per trial: about {count:,.0f} for {name}{how}")
    return count


def _show_fit(
    terminal: Terminal, plan: Plan, capacity: Capacity | None, earlier_workers: int | None, unchecked: list[str]
) -> Sizing | None:
    sizing, warnings = None, []
    if capacity is None:
        unchecked.append("the machines, which no cluster file describes; without --preset, GPUs are assumed")
    else:
        try:
            sizing = fit(plan, capacity, earlier_workers)
            plan, warnings = sizing.plan, sizing.warnings
            terminal.say(f"Trials: {sizing}")
        except InputError as error:
            warnings = [f"this sweep cannot run here: {error}"]
        if any(node.gpus and not node.gpu_memory for node in capacity.nodes):
            unchecked.append("the GPUs' memory, since their type is not one we know")
        if any(node.gpus and not node.memory for node in capacity.nodes):
            unchecked.append("the nodes' own memory, which the file does not give")
        if len(capacity.nodes) > 1:
            unchecked.append("whether all nodes share the storage")
    resources = plan.settings.resources
    room, workers = sizing.room if sizing else Room(plan, resources.device != "cpu"), resources.workers or 1
    if memory := room.memory(workers):
        host = f", and {memory.host / GIB:.0f} GiB of its node's" if memory.host > GIB else ""
        at_once = room.training_of(plan.settings, workers).samples_at_once(workers)
        where = (
            f"{'on its GPU' if room.cuda else 'of RAM'}{host}, with {workers} worker(s) of {at_once} samples at once"
        )
        terminal.say(f"Memory per worker: about {memory.device / GIB:.1f} GiB {where}")
    else:
        unchecked.append("memory, since the model's size is unknown")
    for warning in warnings:
        terminal.say(f"Warning: {warning}", "yellow")
    return sizing


def _show_costs(
    terminal: Terminal, sizing: Sizing, capacity: Capacity, trial: SweepSettings, tokens: float, unchecked: list[str]
) -> None:
    costs = estimate_costs(sizing, capacity, trial, tokens)
    if costs and costs.exchanged:
        terminal.say(f"Estimated traffic: {costs.exchanged / 1e9:.1f} GB to each worker in each step")
    if not (costs and costs.link and costs.trial_hours and costs.sweep_hours):
        unchecked.append("the time, since the model's size or the GPUs' speed is unknown")
        return
    link = f" and {costs.link / 1e9:.0f} GB/s between them" if costs.exchanged else ""
    terminal.say(
        f"Estimated time: {costs.trial_hours:.1f} h a trial and {costs.sweep_hours:.1f} h in all, for training alone, "
        f"at {SHARE_OF_PEAK:.0%} of the GPUs' peak{link}"
    )
    if costs.dollars is not None:
        terminal.say(f"Estimated price: ${float(f'{costs.dollars:.2g}'):,.0f}, at the prices in the cluster's file")
    terminal.say("These estimates have not been compared with a run on a GPU.")


def _show_settings(terminal: Terminal, settings: SweepSettings, out: Location, remote: bool) -> None:
    terminal.say("\nSettings", "bold")
    for key, value in settings.flat().items():
        unused = (settings.corpus and key.startswith("synthlang")) or not serves(key, settings.task)
        if not (unused or key in ("search.space", "search.start_with")):
            terminal.say(f"  {key}={typed(value)}")
    tracking = store_of_a_job(settings.tracking, out)
    store = "the head's" if remote and not settings.tracking.uri else resolve_uri(tracking.uri)
    terminal.say(f"\nOutput  {out}\nMLflow  {without_secrets(store)}")
