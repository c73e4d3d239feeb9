"""A sweep's own copies of what its trials read: the corpus, and its tokens or rewrites."""

from dataclasses import replace

from raybias.analysis.stored import own_corpus
from raybias.config.settings import SweepSettings
from raybias.corpus.records import Corpus
from raybias.io.destinations import new_folder
from raybias.io.file_record import RECORD, FileRecord
from raybias.io.storage import Location, local_copy
from raybias.results import layout
from raybias.results.traits import Traits
from raybias.sweep.planning.plan import Plan
from raybias.tasks.plan import Inputs
from raybias.tasks.settings import Params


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


def resolve_trial(plan: Plan, out: Location, params: Params) -> tuple[SweepSettings, Traits, Location]:
    """A trial's settings with its steps counted, its traits, and the folder of its inputs.

    Those are made now if the search chose a value that changes them, or if they were lost.
    """
    rough = plan.settings.with_params(params)
    folder = out / layout.TOKENS / plan.task.inputs_name(rough)
    if not folder.is_dir():
        FileRecord(out).update({f"{layout.TOKENS}/{folder.name}/{RECORD}": None})
        save_inputs(plan.task.prepare(rough, own_corpus(out), lambda _: None), folder)
    with local_copy(folder) as local:
        inputs = plan.task.load(local)
        settings = plan.trial(params, inputs)
        apart = settings.traits.role == "recipe" and plan.task.is_apart(settings, inputs)
    return settings, replace(settings.traits, role="apart") if apart else settings.traits, folder
