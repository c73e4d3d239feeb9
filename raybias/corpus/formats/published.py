"""Finds the files of Wiki2023+ and SynthLang as Saito et al. 2025 published them."""

import re
from dataclasses import dataclass
from pathlib import Path

from raybias.corpus.formats.row import Columns
from raybias.corpus.formats.tables import read_rows
from raybias.corpus.records import SPLITS, Split
from raybias.errors import InputError
from raybias.io.storage import typed_path
from raybias.io.text_files import reading

DATASETS = {"wiki2023_plus": "omron-sinicx/wiki2023_plus", "synthetic_language": "omron-sinicx/synthetic_language"}


@dataclass(frozen=True)
class Published:
    documents: Path
    questions: list[tuple[Path, Split | None]]
    synthetic: bool


def find_published(name: str) -> Published:
    """By their fields, since only the film files' names are known. Of Wiki2023+, the films."""
    folder = typed_path(name) if typed_path(name).is_dir() else _download(name)
    files = sorted(path for path in folder.rglob("*.json*") if "insert" not in path.name and path.is_file())
    files = [path for path in files if not any(part.startswith(".") for part in path.relative_to(folder).parts)]
    files = [path for path in files if path.name.startswith("film_")] or files
    fields = {path: set(next(read_rows(path, Columns(()), print)).fields) for path in files}

    def the_one(what: str, found: list[Path]) -> Path:
        if len(found) != 1:
            listed = ", ".join(path.name for path in found) or "none"
            raise InputError(f"{name}: expected one file of {what}, and found {listed}; name them with --docs instead")
        return found[0]

    texts = [path for path in files if {"text", "data_list"} & fields[path] and "question" not in fields[path]]
    named = [path for wanted in ("film_all.jsonl", "film_doc_all.jsonl") for path in texts if path.name == wanted]
    documents = the_one("documents", named[:1] or texts)
    asked = [path for path in files if "question" in fields[path]]
    questions: list[tuple[Path, Split | None]] = [
        (the_one(f"{split} questions", [p for p in asked if re.search(rf"(?<![a-z]){split}", p.name)]), split)
        for split in SPLITS
    ]
    return Published(documents, questions, synthetic="data_list" in fields[documents])


def _download(name: str) -> Path:
    from huggingface_hub import snapshot_download

    if name not in (*DATASETS, *DATASETS.values()):
        raise InputError(f"--published {name}: is neither a folder nor one of {', '.join(DATASETS)}")
    with reading(name, "a hub dataset"):
        return Path(snapshot_download(DATASETS.get(name, name), repo_type="dataset", allow_patterns=["*.json*"]))
