"""The README of an exported model: what it is, how to ask it, and its scores by position."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from raybias.reporting.leaderboard import QUIZZED, forgetting
from raybias.reporting.plot import plot_one_trial
from raybias.reporting.sheets import Sheet, as_markdown, interval_of
from raybias.scoring.by_position import METRICS, rows_of

_PLOT = "by_position.png"
_ASKING = """Run in this folder, this asks it as its sweep did:

```python
import json
from transformers import AutoModelForCausalLM, AutoTokenizer, GenerationConfig

folder = "."
tokenizer, model = AutoTokenizer.from_pretrained(folder), AutoModelForCausalLM.from_pretrained(folder)
model.generation_config = GenerationConfig.from_pretrained(folder)
with open(f"{folder}/recall.json", encoding="utf-8") as file:
    asking = json.load(file)


def ask(question):
    prompt = asking["prompt"].replace("{question}", question)
    ids = tokenizer(prompt, add_special_tokens=asking["add_special_tokens"], return_tensors="pt").input_ids
    answer = model.generate(ids, attention_mask=ids >= 0)[0, ids.shape[1] :].tolist()
    if answer[-1] in model.generation_config.eos_token_id:
        answer.pop()
    return tokenizer.decode(answer, clean_up_tokenization_spaces=False).strip()
```"""
_READING = "`raybias ask FOLDER QUESTION --text TEXT` reads as its sweep did. transformers loads it too."
_CUT = (
    "**For experiments, not for use.** Its vocabulary was cut to its corpus. It writes no other token, and raybias "
    "refuses a question that holds one. Plain transformers does not refuse, and answers such a question with nonsense."
)
_ADAPTERS = "This folder holds only LoRA adapters. Loading it needs peft and the base model, and raybias cannot ask it."


def write_model_card(
    folder: Path,
    manifest: Mapping[str, Any],
    trial: str,
    settings: Mapping[str, Any],
    outcome: Mapping[str, Any],
    refitted: bool,
) -> None:
    reader, test, corpus = "reader.method" in settings, outcome["test"], manifest["corpus"]
    from_hub = manifest["model_revisions"].get(settings["model"])
    base = settings["model"] if from_hub else Path(settings["model"]).name
    front = {"library_name": "transformers", "pipeline_tag": "question-answering" if reader else "text-generation"}
    front |= {"base_model": base} if from_hub else {}
    run = f"trial {as_markdown(trial)} of the sweep {as_markdown(manifest['name'])}"
    rows = [[row["position"], row["n"], *(interval_of(row, metric) for metric in METRICS)] for row in rows_of(test)]
    rows.append(["mean over positions", None, *(interval_of(test, f"{metric}_mean") for metric in METRICS)])
    rows.append(["all questions", test["n"], *(interval_of(test, f"{metric}_overall") for metric in METRICS)])
    whose = (
        f"**These scores are not of these weights.** They come from {run}, which saw no val or test question. "
        "These weights come from training the same recipe again on every question, so none is left to score them on."
        if refitted
        else f"They are of these weights: {run}, on its test questions."
    )
    adapters, steps = (folder / "adapter_config.json").is_file(), outcome.get("steps")
    shown = {key: value for key, value in settings.items() if key != "model" and value is not None}
    parts = [
        "\n".join(["---", *(f"{key}: {json.dumps(value)}" for key, value in front.items()), "---"]),
        f"# {as_markdown(base)}, trained as {as_markdown(trial.partition('-')[2])}",
        f"raybias trained it to answer {'from a text' if reader else 'from memory'}, on a corpus of "
        f"{corpus['documents']:,} documents with the fingerprint {corpus['fingerprint']}.",
        _CUT if settings.get("encoding.cut_vocabulary") else None,
        _ADAPTERS if adapters else None,
        f"The trial was stopped early, at step {steps:,}." if steps and steps < settings["training.steps"] else None,
        "## Asking it",
        _READING if reader else _ASKING,
        None if reader or adapters else "So does `raybias ask FOLDER QUESTION`.",
        "## Scores by the answer's position",
        f"{whose} Brackets are 95% intervals over documents, on one seed.",
        QUIZZED if settings.get("recipe.quiz") else None,
        f"![Exact match by position]({_PLOT})",
        Sheet(["sentence", "questions", "EM", "F1"], rows).markdown().rstrip(),
        forgetting(outcome),
        "## The trial's settings",
        Sheet(["key", "value"], [[key, str(value)] for key, value in shown.items()]).markdown(),
    ]
    (folder / "README.md").write_text("\n\n".join(filter(None, parts)), "utf-8")
    (folder / _PLOT).write_bytes(plot_one_trial(trial, test))
