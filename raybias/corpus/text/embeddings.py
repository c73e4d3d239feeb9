"""Sentence embeddings, for locating answers and ranking questions."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import PurePath
from typing import Any

import numpy as np

from raybias.corpus.text.words import subjects
from raybias.errors import InputError
from raybias.hardware.devices import best_device
from raybias.io.hub import load_by_name

_E5_PROMPTS = ("query: ", "passage: ")
_E5_INSTRUCT_PROMPTS = ("Instruct: Find the sentence that answers the question\nQuery: ", "")


def embed(encoder: str, texts: Sequence[str], as_documents: bool = False) -> np.ndarray:
    """One row of length 1 for each text, read with the encoder's prompt for queries, or for what they search."""
    distinct = {text: number for number, text in enumerate(dict.fromkeys(texts))}
    model, prompt = _model(encoder), None
    if is_e5(encoder):  # trained with prompts that its files do not name
        prompt = (_E5_INSTRUCT_PROMPTS if "instruct" in PurePath(encoder).name.lower() else _E5_PROMPTS)[as_documents]
    encode = model.encode_document if as_documents else model.encode_query
    rows = encode(list(distinct), prompt=prompt, normalize_embeddings=True, show_progress_bar=False)
    return np.asarray(rows)[[distinct[text] for text in texts]]


def is_e5(encoder: str) -> bool:
    """Whether it is of the E5 family (Wang et al. 2022), by its name on the hub or its folder's."""
    return bool(re.search(r"(?<![a-z0-9])m?e5[-_](?:small|base|large|mistral)", encoder, re.IGNORECASE))


def without_title(text: str, title: str) -> str:
    """A question names its subject, and so does a first sentence. Left in, that alone would match them."""
    for subject in subjects(title):
        text = re.sub(rf"(?<!\w)[\"'\u201c]?{re.escape(subject)}[\"'\u201d]?(?!\w)", "it", text, flags=re.IGNORECASE)
    return text


@cache
def _model(name: str) -> Any:
    from sentence_transformers import SentenceTransformer

    from raybias.hardware.cpu_linear import speed_up

    try:
        return speed_up(load_by_name(SentenceTransformer, name, device=best_device()))
    except InputError as error:
        cause = str(error).removeprefix(f"model {name}: ")
        raise InputError(f"--encoder {name}: {cause}; an import can do with --encoder none") from None
