"""Trains a trial's recipe once more, on every question, for a model to use and not to score."""

import json
import math
from pathlib import Path

from raybias.errors import InputError, RunError
from raybias.io.destinations import holds, new_folder
from raybias.io.storage import local_copy, scratch_folder, typed_path
from raybias.ray_backend.cluster import connected
from raybias.ray_backend.credentials import for_workers
from raybias.reporting.terminal import Terminal
from raybias.results import layout
from raybias.results.trials import Trial, TrialFolder
from raybias.sweep.driver import found_site
from raybias.sweep.exporting import Refitted
from raybias.sweep.finished import Sweep
from raybias.sweep.job import Job
from raybias.sweep.settings import SweepSettings
from raybias.tasks.recall.own_recipes import digest, read_source
from raybias.tasks.recall.settings import own_recipe
from raybias.tasks.recall.tokenizing import Tokenizing
from raybias.tasks.recall.tokens import Tokens


def refit(terminal: Terminal, sweep: Sweep, trial: Trial) -> Refitted:
    """Continues from its checkpoint, and does nothing if it has run before."""
    folder = TrialFolder(sweep.out.resolve() / layout.REFITS / trial.name)
    refitted = Refitted(folder, folder.path / layout.TOKENS)
    if folder.outcome.is_file():
        return refitted
    job = refit_job(sweep, trial, refitted)
    resources, steps = job.settings.resources, job.settings.training.steps
    with found_site(terminal) as site, scratch_folder() as scratch:
        slots = sum(node.workers(resources, resources.device == "cuda") for node in site.capacity.nodes)
        if slots < (resources.workers or 1):
            raise InputError(
                f"{trial.name} needs {resources.workers} {resources.device} worker(s), but there are {site.capacity}"
            )
        if site.local_ray:
            site.local_ray.enter_context(connected(None))
        from raybias.ray_backend.workers import train_on_workers

        terminal.say(f"Training {trial.name} again on all questions, for {steps:,} steps")
        tenths = 0
        for message in train_on_workers(job, for_workers(sweep.out), scratch):
            if "failure" in message:
                cause = json.loads(message["failure"])["cause"]
                raise RunError(f"the refit failed: {cause}\nThe same command continues from its last checkpoint")
            if "report" in message and (reached := 10 * json.loads(message["report"])["step"] // steps) > tenths:
                tenths = reached
                terminal.say(f"  {tenths}0%")
    return refitted


def refit_job(sweep: Sweep, trial: Trial, refitted: Refitted) -> Job:
    settings, corpus = sweep.settings(trial), sweep.corpus
    if settings.task != "recall" or settings.recipe.control:
        raise InputError(f"--refit: {trial.name} is not a model that is trained to answer from memory")
    if corpus is None:
        raise InputError(f"{sweep.out}: has no corpus here; that of a --cluster sweep stays in its storage")
    source, recipe_file = sweep.source(settings), _recipe_file(sweep, settings)
    if not holds(refitted.tokens, "tokens.json"):
        with new_folder(refitted.tokens) as scratch:
            Tokenizing(corpus).tokens(settings, source, all_questions=True).save(scratch)
    with local_copy(refitted.tokens) as local:
        documents, questions = len(corpus.documents), len(Tokens.load(local).questions)
    steps = settings.training.steps
    if settings.recipe.question_share is None:  # more questions in the pool would leave the documents fewer passes
        steps = math.ceil(steps * (documents + questions) / (documents + len(corpus.questions_in("train"))))
    changes = {"training.steps": steps, "training.checkpoint_every": settings.training.checkpoint_every or steps}
    settings = settings.with_params(changes | {"evaluation.every": 0, "search.early_stopping": False})
    return Job(
        settings, source, sweep.out.resolve() / layout.CORPUS, refitted.tokens, refitted.folder, recipe_file, False
    )


def _recipe_file(sweep: Sweep, settings: SweepSettings) -> str | None:
    if not settings.recipe.custom:
        return None
    place = own_recipe(settings.recipe.custom)[0]
    path = typed_path(place if place.endswith(".py") else place.replace(".", "/") + ".py")
    if isinstance(sweep.out, Path) and path.resolve().is_relative_to(sweep.out.resolve()):
        raise InputError(f"{place}: came with the sweep, and raybias runs no code from a sweep's folder")
    text = read_source(place)
    if digest(text) != sweep.manifest["recipe_files"][place]:
        raise InputError(f"{place}: has changed since the sweep, so it would not be the recipe that was scored")
    return text
