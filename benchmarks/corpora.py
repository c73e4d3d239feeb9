"""Times the corpus commands at two sizes, and the larger on one worker and on two.

python benchmarks/corpora.py FILM_FOLDER        (with {train,test}.{doc,qa}.jsonl)
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def measured(arguments: list[str]) -> None:
    """Runs one command as a user does, in this process, and prints its costs on the last line."""
    from raybias.cli import main
    from raybias.ray_backend import data

    costs, ray_map, started = {}, data.ray_map, time.monotonic()

    def timed(*given: Any) -> Iterator[Any]:
        begun = time.monotonic()
        for result in ray_map(*given):
            costs["stage"] = time.monotonic() - begun
            yield result

    data.ray_map = timed  # type: ignore[assignment]
    try:
        main(["corpus", *arguments])
    finally:
        costs |= {
            "total": time.monotonic() - started,
            "gib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
        }
        print(json.dumps(costs))


def repeated(film: Path, times: int, folder: Path) -> list[str]:
    for kind in ("doc", "qa"):
        lines = [
            line for split in ("train", "test") for line in (film / f"{split}.{kind}.jsonl").read_bytes().splitlines()
        ]
        with (folder / f"{kind}.jsonl").open("w", encoding="utf-8") as file:
            for turn in range(times):
                for row in map(json.loads, lines):
                    print(json.dumps(row | {"wiki_id": f"{row['wiki_id']}-{turn}"}, ensure_ascii=False), file=file)
    return ["import", "--docs", f"{folder}/doc.jsonl", "--questions", f"{folder}/qa.jsonl", "--encoder", "none"]


def run(name: str, arguments: list[str], workers: int, folder: Path) -> dict[str, float]:
    command = [*arguments, "--workers", str(workers), "--out", f"{folder}/corpus", "--overwrite"]
    printed = subprocess.check_output([sys.executable, __file__, "--measure", *command], text=True)
    costs = dict(json.loads(printed.splitlines()[-1]))
    print(f"| {name} | {workers} | {costs['total']:.0f} | {costs['stage']:.0f} | {costs['gib']:.2f} |", flush=True)
    return costs


def main(film: Path) -> None:
    print("| input | workers | seconds | of those, parallel | driver's peak GiB |")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for kind, sizes in {"people": (100_000, 1_000_000), "times the films": (10, 100)}.items():
            costs = []
            for size, counts in zip(sizes, ([2], [2, 1]), strict=True):
                arguments = ["synthlang", "--people", str(size)] if kind == "people" else repeated(film, size, folder)
                costs += [run(f"{size:,} {kind}", arguments, workers, folder) for workers in counts]
            small, two, one = costs
            print(f"Ten times the input takes {two['total'] / small['total']:.1f} times as long.", end=" ")
            print(f"Two workers are {one['stage'] / two['stage']:.2f} times as fast as one.", flush=True)


if __name__ == "__main__":
    measured(sys.argv[2:]) if sys.argv[1] == "--measure" else main(Path(sys.argv[1]))
