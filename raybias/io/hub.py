"""Finds a model on the hub or in a folder, and says plainly why when it cannot be used."""

import errno
import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from raybias.errors import InputError, Unreachable, one_line
from raybias.io.downloads import hub_file, newest_commit
from raybias.io.offline import how_to_download, hub_failure, hub_or_cache
from raybias.io.storage import typed_path

_TEXT_FILES = ["*.json", "*.txt", "*.model", "*.jinja", "*.tiktoken"]
_WEIGHT_FILES = ("model*.safetensors", "pytorch_model*.bin")
# In the order in which transformers looks for them.
_WEIGHT_NAMES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
EXPORTED_FILES = "raybias_files"  # the key of a config
SENTENCEPIECE = "tokenizer.model"
# On a GPU, transformers 5.27 otherwise downloads kernels and runs them, once a model is told to train or to answer.
_NO_CODE_FROM_THE_HUB = {"trust_remote_code": False, "use_kernels": False}
# Offline, one of these that is not in the cache counts as absent from the model.
_OPTIONAL_FILES = (
    SENTENCEPIECE,
    "generation_config.json",
    "recall.json",
    "reader.json",
    "trained_on.json",
    "base_replies.json",
)
_SAMPLED_BYTES = 2**24

Kind = Literal["causal", "extractive", "seq2seq"]
_KINDS = {"causal": "a causal language model", "extractive": "an encoder", "seq2seq": "a sequence-to-sequence model"}


@dataclass(frozen=True)
class ModelSource:
    name: str  # a hub id, or an absolute path
    revision: str | None = None  # the hub commit, so that every worker and every resume loads the same

    def own_config(self) -> Any:
        from transformers import AutoConfig

        self._fetch("config.json")
        with _reading(self.name, "config"):
            return AutoConfig.from_pretrained(self.name, revision=self.revision, trust_remote_code=False)

    def tokenizer(self) -> Any:
        from transformers import AutoTokenizer

        options: dict[str, Any] = {"revision": self.revision, "trust_remote_code": False}
        try:
            with _reading(self.name, "tokenizer"):
                tokenizer = AutoTokenizer.from_pretrained(self.name, **options)
                # Without that file BERT's tokenizer lowers the case, even for a cased model such as SpanBERT.
                lowers_cased = getattr(tokenizer, "do_lower_case", False) and "The" in tokenizer.get_vocab()
                if lowers_cased and not self.file("tokenizer_config.json"):
                    tokenizer = AutoTokenizer.from_pretrained(self.name, do_lower_case=False, **options)
            # Given no tokenizer files, transformers 5 builds an empty tokenizer and does not complain.
            if not set(tokenizer.encode("a", add_special_tokens=False)) - set(tokenizer.all_special_ids):
                raise InputError(f"model {self.name}: has no tokenizer files")
        except InputError:
            self._fetch("tokenizer.json")  # transformers takes a hub that does not answer for one without the file
            raise
        return tokenizer

    def file(self, filename: str) -> Path | None:
        """A file that the model may lack. While the hub cannot be reached, the cache decides, as in transformers."""
        with suppress(Unreachable):
            return self._fetch(filename)
        return None

    def exported_file(self, filename: str) -> Path | None:
        """A file that raybias writes beside a model. It must be there if the config lists it, as scores need it."""
        if filename not in getattr(self.own_config(), EXPORTED_FILES, ()):
            return self.file(filename)
        if not (path := self._fetch(filename)):
            raise InputError(f"model {self.name}: lacks {filename}, which raybias exported with it")
        return path

    def fingerprint(self) -> str:
        """A hash of a folder's text files and of its weights' sizes and ends, as weights may be very large."""
        digest = hashlib.sha256()
        for path in sorted({path for kind in (*_TEXT_FILES, *_WEIGHT_FILES) for path in Path(self.name).glob(kind)}):
            size = path.stat().st_size
            with path.open("rb") as file:
                digest.update(f"{path.name} {size}".encode() + file.read(_SAMPLED_BYTES))
                file.seek(max(0, size - _SAMPLED_BYTES))
                digest.update(file.read())
        return digest.hexdigest()[:16]

    def fetch_weights(self) -> list[Path]:
        """The files that transformers will read the weights from."""
        named = getattr(self.own_config(), "transformers_weights", None)
        names, unreachable = (named,) if named else _WEIGHT_NAMES, None
        for filename in names:
            try:
                path = self._fetch(filename)
            except Unreachable as error:  # the cache may hold them under a later name
                path, unreachable = None, error
            if path:
                return self._shards(path) if filename.endswith(".index.json") else [path]
        raise unreachable or InputError(f"model {self.name}: has no weights ({' or '.join(names)})")

    def download(self, weights: bool = True, offline: bool = False) -> None:
        """Puts all that raybias reads of the model into the cache. Offline, checks for the files that it needs."""
        self.tokenizer()
        optional = () if offline else _OPTIONAL_FILES  # a mirror may leave no record that a file does not exist
        for filename in (*optional, *getattr(self.own_config(), EXPORTED_FILES, ())):
            self._fetch(filename)
        if weights:
            self.fetch_weights()

    def load(self, auto_class: Any, may_lack: str | None = None, **options: Any) -> Any:
        """Refuses a model that would start with random weights, other than those whose names hold `may_lack`."""
        self.fetch_weights()
        disable_weight_conversion()
        with _reading(self.name, "weights"):
            model, loading = auto_class.from_pretrained(
                self.name, revision=self.revision, output_loading_info=True, **_NO_CODE_FROM_THE_HUB, **options
            )
        if missing := sorted(key for key in loading["missing_keys"] if not (may_lack and may_lack in key)):
            raise InputError(f"model {self.name}: its files lack {len(missing)} weights, such as {missing[0]}")
        return model

    def checkpoint_activations(self, model: Any) -> None:
        if not model.supports_gradient_checkpointing:
            raise InputError(f"model {self.name}: cannot honour training.activation_checkpointing")
        model.activation_checkpointing_enable({"use_reentrant": False})

    def _fetch(self, filename: str) -> Path | None:
        """One of the model's files, downloaded if need be. None if the model has no such file."""
        if self.revision:
            return hub_file(self.name, self.revision, filename)
        path = Path(self.name, filename)
        return path if path.is_file() else None

    def _shards(self, index: Path) -> list[Path]:
        shards = []
        with _reading(self.name, "weights"):
            for filename in sorted(set(json.loads(index.read_bytes())["weight_map"].values())):
                if not (shard := self._fetch(filename)):
                    raise InputError(f"model {self.name}: lacks {filename}, which {index.name} names")
                shards.append(shard)
        return shards


def load_by_name(kind: Any, name: str, **options: Any) -> Any:
    """A model of sentence-transformers, which fetches its own files."""
    disable_weight_conversion()
    with _reading(name, "files"):
        return kind(name, trust_remote_code=False, model_kwargs={"use_kernels": False}, **options)


def disable_weight_conversion() -> None:
    """transformers 5 otherwise asks an outside service to convert each hub model that has only `.bin` weights."""
    os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"


def find_model(name: str, download: bool = True, kind: Kind | None = "causal") -> ModelSource:
    """Checks that `name` is a model of this kind. Fetches only its config."""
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
        source = ModelSource(name, newest_commit(name, download))
    if kind and not is_kind(source, kind):
        raise InputError(f"model {source.name}: is a {source.own_config().model_type} model, not {_KINDS[kind]}")
    return source


def is_kind(source: ModelSource, kind: Kind) -> bool:
    from transformers.models.auto import modeling_auto as known

    config = source.own_config()
    family = config.model_type
    # BERT and its kin load as causal models too, and then see the tokens they should predict.
    encoder = family in known.MODEL_FOR_MASKED_LM_MAPPING_NAMES and not getattr(config, "is_decoder", False)
    encoder |= family == "xlnet"  # listed as causal, but it reads both ways unless it is given an order
    causal = family in known.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES and not (config.is_encoder_decoder or encoder)
    return {
        "causal": causal,
        "extractive": family in known.MODEL_FOR_QUESTION_ANSWERING_MAPPING_NAMES and not causal,
        "seq2seq": family in known.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES,
    }[kind]


@contextmanager
def _reading(name: str, what: str) -> Iterator[None]:
    """Turns a failure to load part of a model into a one-line error."""
    offline = None
    try:
        with hub_or_cache(name) as offline:
            yield
    except Exception as error:  # transformers raises many types for a bad file
        if isinstance(error, InputError | MemoryError) or "allocate memory" in str(error):
            raise
        if failure := hub_failure(error):
            said = f"its {what} cannot be fetched, because {offline or failure}; {how_to_download(name)}"
            raise Unreachable(f"model {name}: {said}") from None
        if getattr(error, "errno", None) in (errno.EIO, errno.ESTALE):  # shared storage may come back
            raise Unreachable(f"model {name}: its {what} cannot be read: {one_line(error)}") from None
        raise InputError(f"model {name}: its {what} cannot be loaded: {one_line(error)}") from None
