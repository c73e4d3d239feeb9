"""Finds a model on the hub or in a folder, and says plainly why when it cannot be used."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from raybias.errors import InputError, Unreachable, one_line
from raybias.storage import typed_path

_TEXT_FILES = ["*.json", "*.txt", "*.model", "*.jinja", "*.tiktoken"]
_WEIGHT_FILES = ("model*.safetensors", "pytorch_model*.bin")
_SAMPLED_BYTES = 2**24
_ATTENTION_DROPOUT_KEYS = ("attention_dropout", "attn_pdrop", "attention_probs_dropout_prob", "attn_dropout")


class NotDownloaded(Exception):
    """The model is not in the cache, and the caller asked for no download."""


@dataclass(frozen=True)
class ModelSource:
    name: str  # a hub id, or an absolute path
    revision: str | None = None  # the hub commit, so that every worker and every resume loads the same

    def config(self, attention_dropout: float = 0.0) -> Any:
        from transformers import AutoConfig

        with _reading(self.name, "config"):
            config = AutoConfig.from_pretrained(self.name, revision=self.revision, trust_remote_code=False)
        _set_attention_dropout(config, attention_dropout, self.name)
        return config

    def tokenizer(self) -> Any:
        from transformers import AutoTokenizer

        with _reading(self.name, "tokenizer"):
            tokenizer = AutoTokenizer.from_pretrained(self.name, revision=self.revision, trust_remote_code=False)
        # Given no tokenizer files, transformers 5 builds an empty tokenizer and does not complain.
        if not set(tokenizer.encode("a", add_special_tokens=False)) - set(tokenizer.all_special_ids):
            raise InputError(f"model {self.name}: has no tokenizer files")
        return tokenizer

    def fingerprint(self) -> str:
        """Of a folder's text files, and of the sizes and both ends of its weights, which may be too large to read."""
        digest = hashlib.sha256()
        for path in sorted({path for kind in (*_TEXT_FILES, *_WEIGHT_FILES) for path in Path(self.name).glob(kind)}):
            size = path.stat().st_size
            with path.open("rb") as file:
                digest.update(f"{path.name} {size}".encode() + file.read(_SAMPLED_BYTES))
                file.seek(max(0, size - _SAMPLED_BYTES))
                digest.update(file.read())
        return digest.hexdigest()[:16]

    def fetch_weights(self) -> list[Path]:
        for pattern in _WEIGHT_FILES:
            folder = _snapshot(self.name, self.revision, [pattern]) if self.revision else Path(self.name)
            if files := sorted(folder.glob(pattern)):
                return files
        raise InputError(f"model {self.name}: has no weights ({' or '.join(_WEIGHT_FILES)})")


def find_model(name: str, download: bool = True) -> ModelSource:
    """Checks that `name` is a causal language model. Fetches its config and tokenizer, not its weights."""
    path = typed_path(name)
    if path.exists():
        if not (path / "config.json").is_file():
            raise InputError(f"model {name}: is not a model folder (no config.json)")
        source = ModelSource(str(path.resolve()))
    elif name.startswith((".", "/", "~")):
        raise InputError(f"model {name}: no such folder")
    else:
        source = ModelSource(name, _snapshot(name, None, _TEXT_FILES, download).name)
    _check_causal(source)
    return source


def _set_attention_dropout(config: Any, rate: float, name: str) -> None:
    """Sets the key that this architecture reads. A rate of zero also removes the model's own."""
    text_config = config.get_text_config()
    # A config accepts any key, so only those that its class defines are evidence.
    keys = [key for key in _ATTENTION_DROPOUT_KEYS if hasattr(type(text_config), key)]
    if rate and not keys:
        raise InputError(f"model {name}: has no attention dropout; set recipe.dropout=false")
    for key in keys:
        setattr(text_config, key, rate)


def _check_causal(source: ModelSource) -> None:
    from transformers.models.auto.modeling_auto import (
        MODEL_FOR_CAUSAL_LM_MAPPING_NAMES,
        MODEL_FOR_MASKED_LM_MAPPING_NAMES,
    )

    config = source.config()
    # BERT and its kin load as causal models too, and then see the tokens they should predict.
    encoder = config.model_type in MODEL_FOR_MASKED_LM_MAPPING_NAMES and not getattr(config, "is_decoder", False)
    if config.model_type not in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES or config.is_encoder_decoder or encoder:
        raise InputError(f"model {source.name}: is a {config.model_type} model, not a causal language model")


def _snapshot(name: str, revision: str | None, patterns: list[str], download: bool = True) -> Path:
    from huggingface_hub import errors, snapshot_download

    try:
        return Path(
            snapshot_download(
                name,
                revision=revision,
                allow_patterns=patterns,
                ignore_patterns=["*/*"],
                local_files_only=not download,
            )
        )
    except errors.HFValidationError:
        raise InputError(f"model {name}: is neither a folder nor a hub id such as EleutherAI/pythia-14m") from None
    except errors.GatedRepoError:
        raise InputError(
            f"model {name}: is gated; accept its terms at https://huggingface.co/{name}, "
            "then run `hf auth login` or set HF_TOKEN"
        ) from None
    except errors.RepositoryNotFoundError:
        raise InputError(
            f"model {name}: is neither a folder nor on the hub; check the name, or set HF_TOKEN if it is private"
        ) from None
    except (OSError, errors.HfHubHTTPError) as error:
        if not download:
            raise NotDownloaded(name) from None
        status = getattr(getattr(error.__cause__ or error, "response", None), "status_code", None)
        cause = f"the hub answers {status}" if status else "the hub cannot be reached"
        raise Unreachable(f"model {name}: is not a folder or in the model cache, and {cause}") from None


@contextmanager
def _reading(name: str, what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # transformers raises many types for a bad file
        raise InputError(f"model {name}: its {what} cannot be loaded: {one_line(error)}") from None
