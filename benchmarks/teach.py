"""Teaches each article with the default command and an empty cache, and records its time and scores.

An article is NAME.md, with its questions in NAME.csv, and any that it does not answer in NAME.unanswerable.txt.
One that is already taught in the output folder is only scored.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from statistics import fmean

from publish import Article, Taught, load, store

import raybias
from raybias.corpus.records import Corpus
from raybias.documents.lines import words
from raybias.io.hub import find_model
from raybias.pretrained.retriever import Retriever
from raybias.scoring.answers import states_answer
from raybias.scoring.by_position import gain, score
from raybias.scoring.predictions import Prediction
from raybias.tasks.recall.model_folder import load_asker
from raybias.tasks.registry import task_of_model
from raybias.version import METHOD_VERSION

ROUNDS = 5  # in each, one paragraph in so many is taken out


def teach(article: Path, out: Path) -> dict[str, float]:
    """The minutes that it took, and those that it expected."""
    record = out / f"{article.stem}.time.json"
    if not record.is_file():
        command = [Path(sys.executable).with_name("raybias"), "teach", article, "--yes", "--out", out / article.stem]
        command += ["--questions", article.with_suffix(".csv")]
        caches = {"XDG_CACHE_HOME": str(out.resolve() / f"{article.stem}.cache")}
        caches["HF_HOME"] = os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface"))
        started, log = time.monotonic(), out / f"{article.stem}.log"
        with log.open("w") as file:
            subprocess.run(list(map(str, command)), env=os.environ | caches, stdout=file, check=True)
        hours, minutes = re.findall(r"Expected time: about (?:(\d+) h )?(\d+) min", log.read_text("utf-8"))[0]
        expected = 60 * int(hours or 0) + int(minutes)
        record.write_text(json.dumps({"minutes": (time.monotonic() - started) / 60, "expected_minutes": expected}))
    return dict(json.loads(record.read_bytes()))


def declined_of(unanswerable: Path, model: Path) -> list[bool]:
    """For each line, whether `ask` declines it."""
    source = find_model(str(model))
    ask = task_of_model(source, str(model)).asker(source, print)
    questions = filter(str.strip, unanswerable.read_text("utf-8").splitlines())
    return [ask(question, None, "")[0]["declined"] for question in questions]


def declined_without_their_paragraph(corpus: Corpus, test: list[Prediction]) -> list[bool]:
    """For each question whose paragraph is out of the search, and whose answer no other paragraph holds."""
    found = []
    for first in range(ROUNDS):
        gone = {document.id for document in corpus.documents[first::ROUNDS]}
        kept = [document for document in corpus.documents if document.id not in gone]
        asked = [p for p in test if p.document_id in gone and not any(states_answer(d.text, p.answers) for d in kept)]
        if asked:
            found += Retriever(kept).assist(asked)
    return [not one.prediction for one in found]


def scored(article: Path, out: Path, times: dict[str, float]) -> Article:
    sweep = raybias.load_sweep(out / article.stem)
    corpus, (trial,) = sweep.corpus, sweep.results.trials
    assert corpus
    test = sweep.folder(trial.name).read_predictions("test")
    untrained = load_asker(find_model(trial.settings["model"])).predict(corpus, corpus.questions_in("test"))
    if (unanswerable := article.with_suffix(".unanswerable.txt")).is_file():
        refusals = declined_of(unanswerable, out / article.stem / "model")
    else:
        refusals = declined_without_their_paragraph(corpus, test)
    retriever = Retriever(corpus.documents)  # so that a change to it needs no new training
    assisted = retriever.assist(test)
    retrieved = list(map(Prediction.answered_otherwise, test, retriever.answer([one.question for one in test])))
    figures = {
        "words": sum(len(words(document.text)) for document in corpus.documents),
        "questions": len(test),
        "untrained": fmean(one.f1 for one in untrained),
        "recited": 100 * fmean(bool(one.recited) for one in test),
        "unanswerable": len(refusals),
        "unanswerable_declined": 100 * fmean(refusals),
        "answerable_declined": 100 * fmean(not one.prediction for one in assisted),
        "general": trial.recipe_scores["chat"],
    }
    ways = {"closed_book": trial.test, "retrieval": score(retrieved), "assisted": score(assisted)}
    ways["gain"] = gain([assisted], [retrieved], of_recipe=False)
    return Article.model_validate(
        times | figures | {way: own and own.estimate("f1_overall") for way, own in ways.items()}
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("articles", nargs="+", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--machine", help="its processor and cores; without it, the articles are only taught")
    asked = parser.parse_args()
    asked.out.mkdir(parents=True, exist_ok=True)
    times = {article: teach(article, asked.out) for article in asked.articles}
    for article in asked.articles if asked.machine else ():
        before = load("teach")
        assert isinstance(before, Taught)
        articles = before.articles if (before.method_version, before.machine) == (METHOD_VERSION, asked.machine) else {}
        articles[article.stem] = scored(article, asked.out, times[article])
        store("teach", Taught(method_version=METHOD_VERSION, machine=asked.machine, articles=articles))
