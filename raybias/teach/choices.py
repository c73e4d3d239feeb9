"""Which preset and device `teach` uses, and which models that takes."""

from collections.abc import Callable, Sequence

from raybias.config.presets import load_settings
from raybias.config.settings import SweepSettings
from raybias.corpus.default_models import ABSTAINING_READER, ENCODER, WRITER
from raybias.errors import InputError
from raybias.hardware.capacity import Capacity
from raybias.io.hub import find_model
from raybias.modeling.model_sizes import PRESET_MODELS
from raybias.sweep.planning.needed_models import needed_models
from raybias.sweep.planning.plan import make_plan
from raybias.sweep.planning.sizing import Sizing, check_hopeful, fit

_LARGE, _SMALL = "teach-gpu", "teach"


def preset_that_fits(
    named: str | None, overrides: Sequence[str], capacity: Capacity | None, say: Callable[[str], None]
) -> tuple[str, list[str]]:
    """The preset, and a setting that leaves a GPU which is too small. What cannot run is refused before any work."""
    settings = load_settings(named or _SMALL, overrides)
    if settings.corpus or settings.task != "recall":
        raise InputError("teach builds its own corpus, for a causal model; to choose those, use `raybias sweep`")
    device = settings.resources.device
    if not capacity or device == "cpu" or (device == "auto" and not capacity.has_gpus):
        return named or _SMALL, []
    if not named:
        large = load_settings(_LARGE, overrides)
        if large.model == settings.model or _sized(large, capacity).fits:  # for the user's own model, its rate suits
            named, settings = _LARGE, large
        else:
            say(f"Note: {large.model} does not fit this machine, so the model is {settings.model}.")
    sizing = _sized(settings, capacity)
    if sizing.hopeless and not named and device == "auto":
        say("Note: that does not fit the GPU either, so it is trained on the CPU.")
        return _SMALL, ["resources.device=cpu"]
    check_hopeful(sizing)
    for warning in sizing.warnings:
        say(f"Warning: {warning}")
    return named or _SMALL, []


def _sized(settings: SweepSettings, capacity: Capacity) -> Sizing:
    """With no corpus yet, every sample counts as full."""
    if settings.model not in PRESET_MODELS:
        find_model(settings.model).tokenizer()  # a plan that downloads nothing sizes only what the cache holds
    return fit(make_plan(settings, dry_run=True), capacity)


def models_to_teach(settings: SweepSettings, writer: str = WRITER) -> dict[str, bool]:
    return needed_models(settings) | dict.fromkeys((writer, ABSTAINING_READER, ENCODER), True)
