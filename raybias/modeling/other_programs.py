"""Completes an exported model's folder for programs that look elsewhere than transformers 5 does."""

import json
import shutil
from pathlib import Path
from typing import Any

from raybias.io.hub import SENTENCEPIECE, ModelSource
from raybias.io.storage import write_json


def complete_for_other_programs(folder: Path, base: ModelSource) -> None:
    """For transformers 4, vLLM, and the converters of Ollama and llama.cpp."""
    if vocabulary := base.file(SENTENCEPIECE):  # without which Ollama answers with nothing
        shutil.copyfile(vocabulary, folder / SENTENCEPIECE)

    tokenizer = _read(folder / "tokenizer_config.json")
    tokenizer["chat_template"] = (folder / "chat_template.jinja").read_text("utf-8")
    if tokenizer.get("tokenizer_class") == "TokenizersBackend":
        tokenizer["tokenizer_class"] = "PreTrainedTokenizerFast"
    if isinstance(tokenizer.get("extra_special_tokens"), list):
        tokenizer["additional_special_tokens"] = tokenizer.pop("extra_special_tokens")
    write_json(folder / "tokenizer_config.json", tokenizer)

    generation = _read(folder / "generation_config.json")
    if not generation.get("do_sample"):  # vLLM reads only the temperature
        write_json(folder / "generation_config.json", generation | {"temperature": 0.0})

    if (folder / "config.json").is_file():  # adapters have none
        config = _read(folder / "config.json")
        rope = dict(config.get("rope_parameters") or {})
        if theta := rope.pop("rope_theta", None):
            scaled = {"rope_scaling": rope} if rope.get("rope_type", "default") != "default" else {}
            write_json(folder / "config.json", config | {"rope_theta": theta} | scaled)


def _read(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes()))
