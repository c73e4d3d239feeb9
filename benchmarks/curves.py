"""Records whole learning curves, for `stopping.py` to replay. It continues a file that it began.

python benchmarks/curves.py SEED FILE.jsonl
"""

import json
import math
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch

from raybias.config.presets import load_settings
from raybias.corpus.synthetic.people import generate
from raybias.corpus.synthetic.synthlang import SynthLang
from raybias.hardware.devices import best_device
from raybias.modeling.piece import Piece
from raybias.modeling.prompts import Prompts
from raybias.scoring.by_position import score
from raybias.sweep.planning.plan import make_plan
from raybias.tasks.recall.data.tokenization import encode
from raybias.tasks.recall.inference.measures import perplexity
from raybias.tasks.recall.inference.predictions import predict
from raybias.tasks.recall.task import RecallTask
from raybias.training.checkpoint_files import Progress
from raybias.training.loop import train

PRESET = "laptop-study"
SHARED = ["synthlang.val_people=42", "synthlang.test_people=2", "training.zero_stage=null", "search.trials=1"]
EVERY = 75
_ALONE = "recipe.standalone=true recipe.rewrite=true"
SETTINGS = [
    "",
    "recipe.shuffle=true",
    _ALONE,
    "recipe.standalone=true",
    "recipe.rewrite=true",
    "recipe.shuffle=true recipe.rewrite=true",
    "recipe.dar=true recipe.noise_ratio=0.05",
    "recipe.dar=true recipe.noise_ratio=0.2",
    "recipe.dropout=true recipe.dropout_rate=0.1",
    "recipe.shuffle=true recipe.dar=true recipe.noise_ratio=0.05",
    "recipe.shuffle=true recipe.dropout=true recipe.dropout_rate=0.06",
    "recipe.shuffle=true recipe.dropout=true recipe.dropout_rate=0.3",
    "recipe.shuffle=true recipe.dar=true recipe.dropout=true",
    f"{_ALONE} recipe.dar=true recipe.noise_ratio=0.05",
    f"{_ALONE} training.learning_rate=1e-3",
    "recipe.shuffle=true training.learning_rate=1e-3",
    "recipe.shuffle=true training.learning_rate=2.5e-4",
    "training.learning_rate=1e-3",
    "recipe.shuffle=true recipe.order=questions_first",
    "recipe.shuffle=true recipe.order=documents_first",
]


def curve(seed: int, setting: str) -> Iterator[dict[str, Any]]:
    settings = load_settings(
        PRESET, [*SHARED, "search.baselines=false", "search.start_with=[{}]", f"seed={seed}", *setting.split()]
    )
    plan, device = make_plan(settings), torch.device(best_device())
    assert isinstance(plan.corpus, SynthLang)
    corpus, source = generate(plan.corpus), plan.sources[settings.model]
    tokens, tokenizer = (
        encode(corpus, source.tokenizer(), settings.encoding, settings.recipe.parts())[0],
        source.tokenizer(),
    )
    task = RecallTask(
        source,
        tokens,
        tokens.for_recipes(),
        settings.recipe.parts(),
        settings.recipe.question_share,
        settings.training,
        seed,
        device,
    )
    prompts = Prompts(tokenizer)
    answers = [np.searchsorted(tokens.vocabulary, prompts.answer(q.answers[0])) for q in corpus.questions_in("val")]
    answered = [Piece(np.append(tokens.val_prompts[n], answer[:-1]), answer, 1.0) for n, answer in enumerate(answers)]
    losses = []
    for update in train(task, task.engine, settings.training, seed, Progress()):
        losses.append(update.loss)
        if update.progress.step % EVERY == 0:
            scores = score(predict(task.model.lm, tokenizer, corpus, tokens, "val", settings.evaluation, seed))
            yield {
                "step": update.progress.step,
                "tokens": update.progress.tokens,
                "em": round(scores.em_mean or 0.0, 1),
                "em_worst": round(scores.em_worst or 0.0, 1),
                "likelihood": round(-math.log(perplexity(task.model, answered, device) or math.inf), 3),
                "loss": round(fmean(losses[-EVERY:]), 3),
            }


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    seed, path = int(sys.argv[1]), Path(sys.argv[2])
    path.touch()
    done = {(row["seed"], row["setting"]) for row in map(json.loads, path.read_text().splitlines())}
    for setting in (setting for setting in SETTINGS if (seed, setting) not in done):
        points = list(curve(seed, setting))
        row = {"seed": seed, "setting": setting} | {key: [point[key] for point in points] for key in points[0]}
        with path.open("a") as file:
            file.write(json.dumps(row, separators=(",", ":")) + "\n")
