"""Finds what an export needs in the tokens that earlier releases stored."""

import json
from collections.abc import Mapping
from io import BytesIO
from typing import Any

import numpy as np

from raybias.errors import InputError
from raybias.io.file_record import digest
from raybias.io.storage import Location, names_in
from raybias.tasks.spec import Work


def vocabulary_in(tokens: Location) -> np.ndarray:
    """Every format stores it alike."""
    return np.load(BytesIO((tokens / "vocabulary.npy").read_bytes()))


def tokens_folder(work: Work, weights: Mapping[str, Any]) -> Location:
    """The first release did not record which was a trial's. It named them for the settings and the model's path."""
    recipe, encoding, root = work.settings.recipe, work.settings.encoding.model_dump(), work.inputs.parent
    chosen = {key: value for key, value in encoding.items() if key != "start_token" and (key, value) != ("swap", 1)}
    texts = [recipe.decontextualizer] * recipe.rewrite + ["paraphrases"] * recipe.paraphrases + ["quiz"] * recipe.quiz
    if (named := root / digest(json.dumps([work.source.name, work.source.revision, chosen, *texts]))).is_dir():
        return named
    # The project has moved. The checkpoint has a row for each token of its vocabulary.
    rows = {len(weights[name]) for name in weights if weights[name].ndim == 2}
    found = {tuple(vocabulary_in(root / name)): root / name for name in names_in(root)}
    fitting = [place for vocabulary, place in found.items() if len(vocabulary) in rows or not chosen["cut_vocabulary"]]
    if not fitting or (chosen["cut_vocabulary"] and len(fitting) > 1):
        raise InputError(f"{root}: cannot tell which tokens are this trial's; move the project back to where it ran")
    return max(fitting, key=lambda place: len(vocabulary_in(place)))


def with_recipe_files(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 4 kept the replies of the model before its training under `conversation`."""
    if not (old := stored.get("conversation", {})).get("general"):
        return stored
    return stored | {"Chat.base_replies.json": {"format": 1, **{k: old[k] for k in ("general", "general_before")}}}
