"""Every task, by the name that the setting `task` gives it."""

from raybias.errors import InputError
from raybias.io.hub import ModelSource, is_kind
from raybias.tasks.reader.spec import ReaderSpec
from raybias.tasks.recall.spec import RecallSpec
from raybias.tasks.spec import TaskSpec

TASKS: dict[str, TaskSpec] = {spec.name: spec for spec in (RecallSpec(), ReaderSpec())}


def task_of_model(source: ModelSource, name: str) -> TaskSpec:
    """The task that can ask a model of this architecture."""
    for spec in TASKS.values():
        if is_kind(source, spec.model_kind):
            return spec
    kinds = " nor ".join(spec.description for spec in TASKS.values())
    raise InputError(f"model {name}: is a {source.own_config().model_type} model: neither {kinds}")
