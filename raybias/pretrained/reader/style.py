"""How a reader reads: whole paragraphs or single sentences, in which windows, and whether it must answer."""

from typing import Literal

from raybias.strict import Settings


class Style(Settings):
    """How a trained model is to be read with. An exported reader carries it."""

    unit: Literal["paragraph", "sentence"] = "paragraph"
    one_softmax: bool = False  # across all sentences; otherwise each has its own
    context: Literal["none", "title", "neighbour"] = "none"
    force: bool = True
    max_tokens: int = 384
    overlap: int = 128
    max_answer_tokens: int = 30
    language: str = "en"  # with `pipeline`, how its corpus was split into sentences
    pipeline: str | None = None
