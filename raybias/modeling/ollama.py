"""Writes the Modelfile with which Ollama asks an exported model as it was trained."""

import json
from pathlib import Path
from typing import Any

from raybias.modeling.prompts import Prompts

MODELFILE = "Modelfile"
# The model was trained on single questions, so it is shown only the latest.
_LATEST = '{{ $asked := "" }}{{ range .Messages }}{{ if eq .Role "user" }}{{ $asked = .Content }}{{ end }}{{ end }}'


def write_modelfile(folder: Path, prompts: Prompts, generation: Any) -> None:
    frame = "{{ $asked }}".join(map(_literal, prompts.format["prompt"].split("{question}")))
    sampling = {"top_k": generation.top_k, "top_p": generation.top_p} if generation.do_sample else {}
    parameters = {
        "temperature": generation.temperature if generation.do_sample else 0,
        "repeat_penalty": generation.repetition_penalty,
        "num_predict": generation.max_new_tokens,
    }
    lines = ["FROM .", f'TEMPLATE """{_LATEST}{frame}"""']
    lines += [f"PARAMETER {name} {value}" for name, value in (parameters | sampling).items()]
    lines += [f'PARAMETER stop "{text}"' for text in prompts.end_texts]
    (folder / MODELFILE).write_text("\n".join(lines) + "\n", "utf-8")


def _literal(text: str) -> str:
    """As a string of Go's templates, in which no brace or quotation mark has a meaning."""
    return "{{ " + json.dumps(text, ensure_ascii=False) + " }}" if text else ""
