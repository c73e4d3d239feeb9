"""A saved view for MLflow's UI: a sweep's trials, with their rates against the score and their curves by position."""

import colorsys
import json
from collections.abc import Sequence
from typing import Any

VIEW_TAG = "mlflow.sharedViewState."  # on the experiment, followed by the view's key
COLOUR_TAG = "mlflow.runColor"  # without it, a run's colour is one of a few, by the hash of its id


def colour_of(number: int) -> str:
    """Each hue is as far as can be from the earlier ones, and three lightnesses take turns."""
    channels = colorsys.hls_to_rgb(number * 0.382 % 1, (0.3, 0.45, 0.62)[number % 3], 0.75)
    return "#" + "".join(f"{round(255 * channel):02x}" for channel in channels)


def saved_view(sweep_key: str, rates: Sequence[str], objective: str) -> str:
    """In the layout that the Share button of MLflow 3.18 stores, which has no Python API."""
    score, curve = f"val/{objective}", f"test/{objective.partition('_')[0]}_by_position"
    on_score = {"key": score, "type": "METRIC"}
    charts: list[dict[str, Any]] = [
        {"type": "SCATTER", "xaxis": {"key": rate, "type": "PARAM"}, "yaxis": on_score} for rate in rates
    ]
    if rates:
        charts.append({"type": "PARALLEL", "selectedParams": rates, "selectedMetrics": [score], "showAllRuns": True})
    charts.append({"type": "LINE", "metricKey": curve, "xAxisKey": "step", "lineSmoothness": 0, "displayPoints": True})
    section = {"uuid": "sweep", "name": "The sweep", "display": True, "isReordered": True}
    placed = {"metricSectionId": section["uuid"], "deleted": False, "isGenerated": False, "runsCountToCompare": 100}
    view = {
        "searchFilter": f"tags.sweep = '{sweep_key}' and tags.chosen_by != ''",
        "orderByKey": f"metrics.`{score}`",
        "orderByAsc": False,
        "selectedColumns": [f"metrics.`{score}`", *(f"params.`{rate}`" for rate in rates)],
        "runsHiddenMode": "SHOW_ALL",
        "compareRunCharts": [chart | placed | {"uuid": f"chart-{number}"} for number, chart in enumerate(charts)],
        "compareRunSections": [section | {"columns": 2}],
        "isAccordionReordered": True,
    }
    return json.dumps(view)
