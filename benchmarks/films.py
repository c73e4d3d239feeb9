"""Builds the film corpus of the manual: the test films, and as many training films as a laptop can learn."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any


def _rows(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def build(folder: Path, out: Path, train: int, val: int, test: int, for_tuning: bool) -> None:
    """The first `train` training films keep their questions for training, and the last `val` are held out."""
    training = _rows(folder / "train.doc.jsonl")
    tested = training[train:-val] if for_tuning else _rows(folder / "test.doc.jsonl")
    if min(train, val) < 1 or train + val > len(training):
        sys.exit(f"--train and --val must be at least 1 each, and at most {len(training):,} together")
    if not 1 <= test <= len(tested):
        sys.exit(f"--test must be at least 1, and at most {len(tested):,}")
    splits = {"train": training[:train], "val": training[-val:], "test": tested[:test]}
    films = [film | {"split": split} for split, own in splits.items() for film in own]
    kept = {film["wiki_id"] for film in films}
    asked = [row for name in ("train", "test") for row in _rows(folder / f"{name}.qa.jsonl") if row["wiki_id"] in kept]
    with tempfile.TemporaryDirectory() as scratch:
        command = [
            str(Path(sys.executable).with_name("raybias")),
            "corpus",
            "import",
            "--out",
            str(out),
            "--workers",
            "0",
        ]
        for flag, rows in {"docs": films, "questions": asked}.items():
            path = Path(scratch, f"{flag}.jsonl")
            path.write_text("".join(json.dumps(row) + "\n" for row in rows), "utf-8")
            command += [f"--{flag}", str(path)]
        sys.exit(subprocess.run(command).returncode)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds {train,test}.doc.jsonl and {train,test}.qa.jsonl")
    parser.add_argument("--out", type=Path, default=Path("corpora/films"))
    parser.add_argument("--train", type=int, default=200)
    parser.add_argument("--val", type=int, default=20)
    parser.add_argument("--test", type=int, default=256)
    parser.add_argument("--for-tuning", action="store_true", help="take the test from the training films too")
    build(**vars(parser.parse_args()))
