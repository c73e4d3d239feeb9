"""Every model that a sweep may load, and fetching them ahead of it."""

from raybias.config.settings import SweepSettings
from raybias.corpus.text.embeddings import embed
from raybias.io.hub import find_model
from raybias.io.offline import why_offline
from raybias.io.storage import typed_path
from raybias.pretrained import retriever
from raybias.sweep.planning.plan import make_plan

_REWRITER = "seq2seq:"  # begins the name of a decontextualizer that is a model


def needed_models(settings: SweepSettings) -> dict[str, bool]:
    """Each one's name, and whether its weights are read. Asks the hub nothing."""
    plan, needed = make_plan(settings, dry_run=True), dict[str, bool]()
    for trial in plan.variants(["model", "training.init"]):
        needed[trial.model] = needed.get(trial.model, False) or trial.training.init == "pretrained"
    # A model's name is a choice of text, which may act only beside one switch. All switches at once would be too many.
    choices = {key: values for key, values in settings.search.space.items() if isinstance(values, list)}
    texts = [key for key, values in choices.items() if any(isinstance(value, str) for value in values)]
    groups = [texts, *([*texts, key] for key in choices)]
    planned = [plan.settings.with_params(proposal.params) for proposal in plan.search.fixed]
    for trial in [*planned, *(one for keys in groups for one in plan.variants(keys))]:
        names = settings.spec.helper_models(trial, plan.recipe_files)
        names += [v.removeprefix(_REWRITER) for v in map(str, trial.of_trial().values()) if v.startswith(_REWRITER)]
        needed |= dict.fromkeys(names, True)
    return needed | dict.fromkeys(retriever.MODELS if settings.retrieval else (), True)


def download(name: str, weights: bool = True) -> str | None:
    """Returns why the hub was not asked, if it was not. The cache must then hold the model already."""
    offline = None if typed_path(name).exists() else why_offline(name, patient=True)
    source = find_model(name, kind=None)
    source.download(weights, offline=bool(offline))
    if weights and source.file("modules.json"):  # sentence-transformers has files of its own
        embed(name, ["a"])
    return offline
