"""Whether two sweeps would give the same results, and if not, where they differ."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from raybias.config.settings import default_settings
from raybias.hardware.resources import Resources
from raybias.results.manifest import Definition

# These change no trial's result. A corpus is known by its fingerprint, not by its path.
_INCIDENTAL = {"name", "corpus", "export", "keep_checkpoints", "retrieval", "search.reuse", "evaluation.batch_size"}
_INCIDENTAL |= {"tracking.uri", "tracking.experiment", "tracking.tensorboard", "tracking.wandb"}
_INCIDENTAL |= {f"resources.{key}" for key in set(Resources.model_fields) - {"device", "workers"}}


class Difference(NamedTuple):
    what: str
    one: Any
    other: Any


def deciding_facts(sweep: Definition) -> dict[str, Any]:
    """All that its results depend on, by a name for the user. A setting newer than the sweep has its default."""
    settings = default_settings() | sweep.settings
    if settings["resources.device"] == "cpu" and settings["training.precision"] == "auto":
        settings["training.precision"] = "fp32"
    generated = not settings["corpus"]
    facts = {"the corpus": "generated" if generated else sweep.corpus["fingerprint"], "method": sweep.method_version}
    facts |= {k: v for k, v in settings.items() if k not in _INCIDENTAL and (generated or "synthlang" not in k)}
    facts |= {f"the revision of {name}": found for name, found in sweep.model_revisions.items()}
    return facts | {f"the digest of {name}": found for name, found in (sweep.model_files | sweep.recipe_files).items()}


def first_difference(one: Mapping[str, Any], other: Mapping[str, Any]) -> Difference | None:
    differences = (Difference(key, one.get(key), other.get(key)) for key in {**one, **other})
    return next((found for found in differences if found.one != found.other), None)
