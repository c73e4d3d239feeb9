"""The one place that says what each task adds to a sweep's results."""

from raybias.results.building import TaskResults
from raybias.sweep.settings import SweepSettings
from raybias.tasks.reader.results import READER_RESULTS
from raybias.tasks.recall.results import RECALL_RESULTS


def task_results(settings: SweepSettings) -> TaskResults:
    return READER_RESULTS if settings.task == "reader" else RECALL_RESULTS
