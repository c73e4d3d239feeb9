"""`raybias download`."""

from typing import Annotated

import typer

from raybias.cli.sweep import Overrides
from raybias.reporting.terminal import quiet_terminal


def download(
    overrides: Overrides = None,
    preset: Annotated[
        str | None,
        typer.Option(metavar="NAME|FILE", help="A sweep's, or teach or teach-gpu. [default: laptop, unless --model]"),
    ] = None,
    model: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Any other model from the hub; repeat it for several.")
    ] = None,
) -> None:
    """Fetch every model that a sweep or `teach` needs, so that it runs where there is no network."""
    with quiet_terminal() as terminal:
        from huggingface_hub.constants import HF_HUB_CACHE

        from raybias.config.presets import default_preset, load_settings
        from raybias.sweep.planning import needed_models
        from raybias.teach.choices import models_to_teach

        needed = {}
        if preset or overrides or not model:
            settings = load_settings(preset or default_preset(cluster_has_gpus=False), overrides or ())
            needed = (models_to_teach if settings.flat()["recipe.chat"] else needed_models.needed_models)(settings)
        needed |= dict.fromkeys(model or (), True)
        for name, weights in needed.items():
            terminal.say(f"Fetching {name}" + ", without its weights" * (not weights))
            if why := needed_models.download(name, weights):
                terminal.say(f"  It is in the cache, and was not compared with the newest, since {why}.")
        terminal.say(f"{len(needed)} model(s) are ready. Other machines need to see {HF_HUB_CACHE}, or a copy of it.")
