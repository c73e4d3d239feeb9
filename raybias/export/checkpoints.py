"""Opens what another trainer has saved: a checkpoint may hold only adapters, or lack its tokenizer."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from raybias.errors import InputError, one_line
from raybias.io.hub import EXPORTED_FILES, ModelSource, find_model
from raybias.io.storage import scratch_folder, typed_path

_ADAPTERS, _TRAINED_ON = "adapter_config.json", "trained_on.json"
_OF_A_TOKENIZER = ("tokenizer", "vocab", "merges", "special_tokens", "added_tokens", "chat_template", "spiece")
_OF_WEIGHTS = ("adapter_", "model", "pytorch_model", "config.json")


@contextmanager
def whole_model(name: str, tokenizer: str | None) -> Iterator[ModelSource]:
    """The model itself if it is whole. Otherwise a whole one is put together for the time of the block."""
    folder = typed_path(name)
    adapted = (folder / _ADAPTERS).is_file()
    has_tokenizer = not folder.is_dir() or any(path.name.startswith(_OF_A_TOKENIZER) for path in folder.iterdir())
    if not (adapted or tokenizer):
        source = find_model(name, kind=None)
        if not has_tokenizer:
            raise InputError(f"model {name}: has no tokenizer files; name its base model with --tokenizer")
        yield source
        return
    if not folder.is_dir():
        raise InputError(f"--tokenizer: is for a checkpoint's folder, and {name} is none")
    with scratch_folder() as scratch:
        base = _merge(folder, scratch) if adapted else find_model(name, kind=None)
        words = _source_of(tokenizer) if tokenizer else ModelSource(str(folder)) if has_tokenizer else base
        words.tokenizer().save_pretrained(scratch)
        for path in folder.iterdir():
            if not (path.name.startswith(_OF_A_TOKENIZER + _OF_WEIGHTS * adapted) or (scratch / path.name).exists()):
                (scratch / path.name).symlink_to(path.resolve())
        if not (scratch / _TRAINED_ON).exists() and (inherited := base.file(_TRAINED_ON)):
            (scratch / _TRAINED_ON).symlink_to(inherited.resolve())
        yield ModelSource(str(scratch))


def _source_of(tokenizer: str) -> ModelSource:
    """A tokenizer's folder need hold no model."""
    path = typed_path(tokenizer)
    return ModelSource(str(path.resolve())) if path.is_dir() else find_model(tokenizer, kind=None)


def _merge(folder: Path, into: Path) -> ModelSource:
    """Returns the base model. The sum is kept in fp32, since half precision would round small adapters away."""
    import torch
    from peft import PeftModel
    from transformers import AutoModelForCausalLM

    try:
        config = json.loads((folder / _ADAPTERS).read_bytes())
        base = find_model(config["base_model_name_or_path"])
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder / _ADAPTERS}: names no base model: {one_line(error)}") from None
    if base.revision and config.get("revision"):
        base = ModelSource(base.name, config["revision"])
    lm = base.load(AutoModelForCausalLM, dtype=torch.float32)
    try:
        lm = PeftModel.from_pretrained(lm, str(folder.resolve()), torch_device="cpu").merge_and_unload()
    except Exception as error:  # peft raises many types
        raise InputError(f"model {folder}: its adapters cannot be merged into {base.name}: {one_line(error)}") from None
    vars(lm.config).pop(EXPORTED_FILES, None)  # those are the base model's
    lm.save_pretrained(into)
    return base
