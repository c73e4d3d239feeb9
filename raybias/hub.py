"""Finds a model on the hub or in a folder, and says plainly why when it cannot be used."""

import errno
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from raybias.errors import InputError, Unreachable, one_line
from raybias.storage import typed_path

_TEXT_FILES = ["*.json", "*.txt", "*.model", "*.jinja", "*.tiktoken"]
_WEIGHT_FILES = ("model*.safetensors", "pytorch_model*.bin")
_SAMPLED_BYTES = 2**24
_ATTENTION_DROPOUT_KEYS = ("attention_dropout", "attn_pdrop", "attention_probs_dropout_prob", "attn_dropout")

Kind = Literal["causal", "extractive", "seq2seq"]
_KINDS = {"causal": "a causal language model", "extractive": "an encoder", "seq2seq": "a sequence-to-sequence model"}


class NotDownloaded(Exception):
    """The model is not in the cache, and the caller asked for no download."""


@dataclass(frozen=True)
class ModelSource:
    name: str  # a hub id, or an absolute path
    revision: str | None = None  # the hub commit, so that every worker and every resume loads the same

    def own_config(self) -> Any:
        from transformers import AutoConfig

        with _reading(self.name, "config"):
            return AutoConfig.from_pretrained(self.name, revision=self.revision, trust_remote_code=False)

    def config(self, attention_dropout: float = 0.0) -> Any:
        config = self.own_config()
        _set_attention_dropout(config, attention_dropout, self.name)
        return config

    def tokenizer(self) -> Any:
        from transformers import AutoTokenizer

        with _reading(self.name, "tokenizer"):
            tokenizer = AutoTokenizer.from_pretrained(self.name, revision=self.revision, trust_remote_code=False)
            # Without that file BERT's tokenizer lowers the case, even for a cased model such as SpanBERT.
            lowers_cased = getattr(tokenizer, "do_lower_case", False) and "The" in tokenizer.get_vocab()
            if lowers_cased and not (self.folder() / "tokenizer_config.json").is_file():
                tokenizer = AutoTokenizer.from_pretrained(self.folder(), do_lower_case=False, trust_remote_code=False)
        # Given no tokenizer files, transformers 5 builds an empty tokenizer and does not complain.
        if not set(tokenizer.encode("a", add_special_tokens=False)) - set(tokenizer.all_special_ids):
            raise InputError(f"model {self.name}: has no tokenizer files")
        return tokenizer

    def folder(self) -> Path:
        """Where its text files are."""
        return _snapshot(self.name, self.revision, _TEXT_FILES) if self.revision else Path(self.name)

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

    def load(self, auto_class: Any, may_lack: str | None = None, **options: Any) -> Any:
        """Refuses a model that would start with random weights, other than those whose names hold `may_lack`."""
        self.fetch_weights()
        with _reading(self.name, "weights"):
            model, loading = auto_class.from_pretrained(
                self.name, revision=self.revision, output_loading_info=True, **options
            )
        if missing := sorted(key for key in loading["missing_keys"] if not (may_lack and may_lack in key)):
            raise InputError(f"model {self.name}: its files lack {len(missing)} weights, such as {missing[0]}")
        return model

    def checkpoint_activations(self, model: Any) -> None:
        if not model.supports_gradient_checkpointing:
            raise InputError(f"model {self.name}: cannot honour training.activation_checkpointing")
        model.activation_checkpointing_enable({"use_reentrant": False})


def find_model(name: str, download: bool = True, kind: Kind | None = "causal") -> ModelSource:
    """Checks that `name` is a model of this kind. Fetches its config and tokenizer, not its weights."""
    path = typed_path(name)
    if path.exists():
        if (path / "adapter_config.json").is_file():
            raise InputError(f"model {name}: holds adapters, not a whole model; export it without --adapters")
        if not (path / "config.json").is_file():
            raise InputError(f"model {name}: is not a model folder (no config.json)")
        source = ModelSource(str(path.resolve()))
    elif name.startswith((".", "/", "~")):
        raise InputError(f"model {name}: no such folder")
    else:
        source = ModelSource(name, _snapshot(name, None, _TEXT_FILES, download).name)
    if kind and not is_kind(source, kind):
        raise InputError(f"model {source.name}: is a {source.own_config().model_type} model, not {_KINDS[kind]}")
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


def is_kind(source: ModelSource, kind: Kind) -> bool:
    from transformers.models.auto import modeling_auto as known

    config = source.own_config()
    family = config.model_type
    # BERT and its kin load as causal models too, and then see the tokens they should predict.
    encoder = family in known.MODEL_FOR_MASKED_LM_MAPPING_NAMES and not getattr(config, "is_decoder", False)
    causal = family in known.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES and not (config.is_encoder_decoder or encoder)
    return {
        "causal": causal,
        "extractive": family in known.MODEL_FOR_QUESTION_ANSWERING_MAPPING_NAMES and not causal,
        "seq2seq": family in known.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES,
    }[kind]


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
        if isinstance(error, MemoryError) or "allocate memory" in str(error):
            raise
        if getattr(error, "errno", None) in (errno.EIO, errno.ESTALE):  # shared storage may come back
            raise Unreachable(f"model {name}: its {what} cannot be read: {one_line(error)}") from None
        raise InputError(f"model {name}: its {what} cannot be loaded: {one_line(error)}") from None
