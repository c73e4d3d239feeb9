"""A sweep's own copies of what its trials read: the corpus, and its tokens or rewrites."""

import hashlib
from dataclasses import replace

from raybias.corpus.records import Corpus
from raybias.corpus.store import load_corpus
from raybias.errors import InputError
from raybias.io.destinations import new_folder, read_record
from raybias.io.storage import Location, local_copy, names_in
from raybias.results import layout
from raybias.results.traits import Traits
from raybias.sweep.plan import Plan
from raybias.sweep.settings import SweepSettings
from raybias.tasks.plan import Inputs
from raybias.tasks.settings import Params


def own_corpus(out: Location) -> Corpus:
    """Refuses a copy that is not the one on which the sweep began."""
    corpus, began = load_corpus(out / layout.CORPUS), layout.read_manifest(out)["corpus"]["fingerprint"]
    if corpus.fingerprint != began:
        raise InputError(
            f"{out / layout.CORPUS}: is not the corpus that this sweep trained on; its fingerprint was {began} "
            f"and is now {corpus.fingerprint}. Put the original back"
        )
    return corpus


def store_inputs(plan: Plan, corpus: Corpus, out: Location) -> list[str]:
    """Returns the sweep's notes for the user."""
    prepared, notes = plan.prepare(corpus)
    for name, inputs in prepared.items():
        save_inputs(inputs, out / layout.TOKENS / name)
    return notes


def save_inputs(inputs: Inputs | None, folder: Location) -> None:
    with new_folder(folder) as scratch:
        if inputs:
            inputs.save(scratch)


def check_inputs(out: Location) -> None:
    """Refuses a corpus or tokens that have changed since the sweep stored them."""
    own_corpus(out)
    for folder in (out / layout.TOKENS / name for name in names_in(out / layout.TOKENS)):
        record = read_record(folder) if folder.is_dir() else None
        for name, digest in record["files"].items() if record else ():
            if not (folder / name).is_file() or hashlib.sha256((folder / name).read_bytes()).hexdigest() != digest:
                raise InputError(f"{folder}: has changed since the sweep began; remove it, and it is made again")


def resolve_trial(plan: Plan, out: Location, params: Params) -> tuple[SweepSettings, Traits, Location]:
    """A trial's settings with its steps counted, its traits, and the folder of its inputs.

    Those are made now if the search chose a value that changes them, or if the project has moved.
    """
    rough = plan.settings.with_params(params)
    folder = out / layout.TOKENS / plan.task.inputs_name(rough)
    if not folder.is_dir():
        save_inputs(plan.task.prepare(rough, own_corpus(out), lambda _: None), folder)
    with local_copy(folder) as local:
        inputs = plan.task.load(local)
        settings = plan.trial(params, inputs)
        apart = settings.traits.role == "recipe" and plan.task.is_apart(settings, inputs)
    return settings, replace(settings.traits, role="apart") if apart else settings.traits, folder
