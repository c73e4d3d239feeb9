"""The README of an exported model: what it is, how to ask it, and its scores by position."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from raybias.reporting.plot import plot_one_trial
from raybias.reporting.score_tables import scores_table
from raybias.reporting.table import Table, as_markdown
from raybias.reporting.verdict import APART, OVERLAP, forgetting
from raybias.results.layout import PLOT
from raybias.results.manifest import Manifest
from raybias.results.records import TrialResult
from raybias.scoring.predictions import rule_of
from raybias.version import method_fault


@dataclass(frozen=True)
class CardText:
    """The task's own parts of a model card, in Markdown."""

    pipeline_tag: str
    answers: str  # ends the words "trained it to answer"
    asking: str  # how to ask the model
    remarks: Sequence[str] = ()


def write_model_card(folder: Path, manifest: Manifest, trial: TrialResult, text: CardText, refitted: bool) -> None:
    model, corpus = trial.settings["model"], manifest.corpus
    from_hub = manifest.model_revisions.get(model)
    base = model if from_hub else Path(model).name
    front = {"library_name": "transformers", "pipeline_tag": text.pipeline_tag}
    from_nothing = trial.settings.get("training.init") == "random"
    front |= {"base_model": base} if from_hub and not from_nothing else {}
    run = f"trial {as_markdown(trial.name)} of the sweep {as_markdown(manifest.name)}"
    whose = (
        f"**These scores are not of these weights.** They come from {run}, which saw no val or test question. "
        "These weights come from training the same recipe again on every question, so none is left to score them on."
        if refitted
        else f"They are of these weights: {run}, on its test questions."
    )
    unscored = f"There are none: these weights are from step {trial.steps or 0:,} of {run}, which was not scored there."
    settings = [[key, str(value)] for key, value in trial.settings.items() if key != "model" and value is not None]
    parts = [
        "\n".join(["---", *(f"{key}: {json.dumps(value)}" for key, value in front.items()), "---"]),
        f"# {as_markdown(base)}, trained as {as_markdown(trial.recipe)}",
        f"raybias trained it to answer {text.answers}, on a corpus of "
        f"{corpus['documents']:,} documents with the fingerprint {corpus['fingerprint']}.",
        "It started from random weights, and has only that model's config and tokenizer." * from_nothing,
        *text.remarks,
        f"The trial was stopped early, at step {trial.steps:,}." if trial.status == "stopped" else None,
        "## Asking it",
        text.asking,
        "## Scores by the answer's position",
        f"{whose} Brackets are 95% intervals over documents, on one seed." if trial.test else unscored,
        method_fault(trial.method_version),
        APART if trial.ranked_apart else None,
        *(as_markdown(f"Note: {note}.") for note in manifest.notes if note.startswith(OVERLAP)),
        *(_scores(folder, trial, manifest.settings["search.objective"]) if trial.test else ()),
        "## The trial's settings",
        Table(["key", "value"], settings).markdown(),
    ]
    (folder / "README.md").write_text("\n\n".join(filter(None, parts)), "utf-8")


def _scores(folder: Path, trial: TrialResult, objective: str) -> list[str | None]:
    assert trial.test
    (folder / PLOT).write_bytes(plot_one_trial(trial.name, trial.test, objective))
    table = scores_table(trial.test, rule_of(objective)).markdown().rstrip()
    return [f"![Test scores by position]({PLOT})", table, *map(as_markdown, trial.remarks), forgetting(trial)]
