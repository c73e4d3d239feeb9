"""Sentence embeddings, for locating answers and ranking questions."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from raybias.corpus.words import subjects
from raybias.errors import InputError, one_line
from raybias.io.hub import disable_weight_conversion


def embed(encoder: str, texts: Sequence[str]) -> np.ndarray:
    """One row of length 1 for each text."""
    distinct = {text: number for number, text in enumerate(dict.fromkeys(texts))}
    rows = _model(encoder).encode(list(distinct), normalize_embeddings=True, show_progress_bar=False)
    return np.asarray(rows)[[distinct[text] for text in texts]]


def without_title(text: str, title: str) -> str:
    """A question names its subject, and so does a first sentence. Left in, that alone would match them."""
    for subject in subjects(title):
        text = re.sub(rf"(?<!\w)[\"'\u201c]?{re.escape(subject)}[\"'\u201d]?(?!\w)", "it", text, flags=re.IGNORECASE)
    return text


@cache
def _model(name: str) -> Any:
    from sentence_transformers import SentenceTransformer

    disable_weight_conversion()
    try:
        return SentenceTransformer(name, trust_remote_code=False)
    except Exception as error:  # the hub and transformers raise many types
        raise InputError(
            f"--encoder {name}: cannot be loaded ({one_line(error)}); an import can do with --encoder none"
        ) from None
