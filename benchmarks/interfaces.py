"""Times each command from its start to its end, on a small and a large input, beside an earlier checkout.

python benchmarks/interfaces.py FILM_FOLDER dev-v1.1.json.gz --before CHECKOUT [--only WORD]
"""

import argparse
import gzip
import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parent.parent
CHAT, READER = "HuggingFaceTB/SmolLM2-135M-Instruct", "deepset/tinyroberta-squad2"
_PROGRAMS = {
    "raybias": "from raybias import cli; getattr(cli, 'program', cli.main)()",
    "load_sweep": "import sys, raybias; raybias.load_sweep(sys.argv[1]).leaderboard()",
}
_UNTRAINED = "training.steps=2 training.warmup_steps=0 evaluation.max_new_tokens=4"


@dataclass(frozen=True)
class Case:
    interface: str
    size: str
    command: str
    typed: str = ""
    earlier: str | None = ""  # the earlier checkout's command, if that differs. None: it has none


def cases(questions: list[str]) -> Iterator[Case]:
    ask, asked = "raybias ask taught/model", "\n".join(questions[:20])
    for size, typed in (("one question, from a cold start", questions[0]), ("20 questions at its prompt", asked)):
        yield Case("`ask` from memory", size, f"{ask} --closed-book", typed, earlier=ask)
        yield Case("`ask` with retrieval", size, ask, typed, earlier=None)
    for name, size in (("few", "5 films"), ("some", "50 films")):
        yield Case("`evaluate`", size, f"raybias evaluate {CHAT} {name} --max-new-tokens 16")
    for count in (10, 100):
        yield Case("the reader", f"{count} SQuAD paragraphs", f"raybias evaluate {READER} squad{count}.json")
    for name, size in (("few", "5 films"), ("all", "1,720 films")):
        yield Case("locating questions", size, f"raybias corpus import {_files(name)} --out out")
    for name, size in (("one", "one film"), ("three", "3 films")):
        yield Case("writing questions", size, f"raybias corpus generate {name}.doc.jsonl --out out/new")
    for name, size in (("small", "pythia-14m"), ("chat", "SmolLM2-135M")):
        yield Case("`export`", size, f"raybias export {name} --out out")
    sweeps = {"small": "one trial, 5 films", "large": "12 trials, 250 films"}
    for name, size in sweeps.items():
        yield Case("`report`", size, f"raybias report {name} --out out/report.html")
    for name, size in sweeps.items():
        yield Case("`load_sweep`", size, f"load_sweep {name}")


def _files(name: str) -> str:
    return f"--docs {name}.doc.jsonl --questions {name}.qa.jsonl"


def run(command: str, checkout: Path, folder: Path, typed: str = "") -> float:
    """Returns its seconds. Nothing is left in a cache of raybias's."""
    program, *arguments = shlex.split(command)
    shutil.rmtree(folder / "out", ignore_errors=True)
    environment = os.environ | {"PYTHONPATH": str(checkout), "XDG_CACHE_HOME": str(folder / "out")}
    environment.setdefault("HF_HOME", str(Path.home() / ".cache" / "huggingface"))
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", _PROGRAMS[program], *arguments],
        input=typed,
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise SystemExit(f"{command}: failed under {checkout}\n{done.stderr}")
    return time.perf_counter() - started


def prepare(film: Path, squad: Path, before: Path, folder: Path) -> None:
    """What the folder lacks. The earlier checkout stores the corpora, sweeps and models, so that both can open them."""
    folder.mkdir(parents=True, exist_ok=True)
    documents, questions = (_rows(film / f"train.{kind}.jsonl") for kind in ("doc", "qa"))
    for name, count in {"one": 1, "three": 3, "few": 5, "some": 50, "many": 250, "all": len(documents)}.items():
        ids = {row["wiki_id"] for row in documents[-count:]}
        for kind, rows in (("doc", documents), ("qa", questions)):
            lines = [json.dumps(row) + "\n" for row in rows if row["wiki_id"] in ids]
            (folder / f"{name}.{kind}.jsonl").write_text("".join(lines))
    articles = json.loads(gzip.decompress(squad.read_bytes()))["data"]
    paragraphs = [{"title": one["title"], "paragraphs": [own]} for one in articles for own in one["paragraphs"]]
    for count in (10, 100):
        (folder / f"squad{count}.json").write_text(json.dumps({"data": paragraphs[::10][:count]}))
    shares = "--val-share 0.2 --test-share 0.6"
    stored = {name: f"raybias corpus import {_files(name)} {shares}" for name in ("few", "some", "many")} | {
        "small": f"raybias train corpus=few {_UNTRAINED}",
        "chat": f"raybias train corpus=few {_UNTRAINED} model={CHAT}",
        "large": f"raybias sweep corpus=many {_UNTRAINED} search.trials=12",
        "taught": "raybias teach three.doc.jsonl",
    }
    for name, command in stored.items():
        if not (done := folder / f"{name}.done").exists():
            run(f"{command} --out {name} --overwrite", before, folder)
            done.touch()


def _rows(path: Path) -> list[dict[str, str]]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("film", type=Path, help="a folder with train.doc.jsonl and train.qa.jsonl")
    parser.add_argument("squad", type=Path)
    parser.add_argument("--before", type=Path, required=True, metavar="CHECKOUT")
    parser.add_argument("--inputs", type=Path, default=Path("runs/interfaces"), help="kept for the next run")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--only", default="", metavar="WORD", help="in an interface's name")
    given = parser.parse_args()
    folder, before = given.inputs.resolve(), given.before.resolve()
    if before == ROOT.resolve() or not (before / "raybias/cli").is_dir():
        parser.error(f"--before {given.before}: is not another checkout of raybias")
    prepare(given.film, given.squad, before, folder)
    print("| interface | input | seconds, by round | the earlier checkout | times as fast |\n|---|---|--:|--:|--:|")
    for case in cases([row["question"] for row in _rows(folder / "three.qa.jsonl")]):
        if given.only in case.interface:
            seconds: dict[Path, list[float]] = {ROOT: [], before: []}
            for _ in range(given.rounds):
                seconds[ROOT].append(run(case.command, ROOT, folder, case.typed))
                if case.earlier is not None:
                    seconds[before].append(run(case.earlier or case.command, before, folder, case.typed))
            ratios = [theirs / ours for ours, theirs in zip(*seconds.values(), strict=False)]
            cells = (", ".join(f"{figure:.1f}" for figure in figures) for figures in (*seconds.values(), ratios))
            print(f"| {' | '.join([case.interface, case.size, *cells])} |", flush=True)


if __name__ == "__main__":
    main()
