"""Runs a finished sweep's trials again as most users would write them: Ray Tune over TRL's trainer, and `generate`.

python benchmarks/peer.py SWEEP OUT.json        (`whole_sweep.py` calls this)
"""

from __future__ import annotations  # Ray sends a function without the names that only annotations use

import json
import random
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import raybias
from raybias.ray_backend.cluster import local_ray
from raybias.scoring.answers import exact_match

NO_LABEL, ANSWER_TOKENS = -100, 8


def passes(items: list[Any], draw: random.Random) -> Iterator[Any]:
    while True:
        yield from draw.sample(items, len(items))


def samples(config: dict[str, Any], data: dict[str, list[Any]], tokenizer: Any) -> Iterator[dict[str, list[int]]]:
    draw, end = random.Random(config["seed"]), [tokenizer.eos_token_id]
    documents = [(tokenizer.encode(title), tokenizer(texts)["input_ids"]) for title, texts in data["documents"]]
    questions = [(tokenizer.encode(prompt), tokenizer.encode(answer)) for prompt, answer in data["train"]]
    next_document, next_question = passes(documents, draw), passes(questions, draw)
    noise = config["recipe.noise_ratio"] if config["recipe.dar"] else 0
    while True:
        if draw.random() < config["recipe.question_share"]:
            prompt, labels = next(next_question)
            read = labels
        else:
            prompt, sentences = next(next_document)
            sentences = draw.sample(sentences, len(sentences)) if config["recipe.shuffle"] else sentences
            labels = [token for sentence in sentences for token in sentence]
            read = [draw.randrange(tokenizer.vocab_size) if draw.random() < noise else token for token in labels]
        yield {"input_ids": prompt + read + end, "labels": [NO_LABEL] * len(prompt) + labels + end}


def score(model: Any, tokenizer: Any, questions: list[tuple[str, str]]) -> float:
    inputs = tokenizer([prompt for prompt, _ in questions], padding=True, padding_side="left", return_tensors="pt")
    written = model.eval().generate(**inputs, max_new_tokens=ANSWER_TOKENS, do_sample=False, use_cache=True)
    replies = tokenizer.batch_decode(written[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
    return sum(exact_match(reply, [right]) for reply, (_, right) in zip(replies, questions, strict=True)) / len(replies)


def trial(config: dict[str, Any], data: dict[str, list[Any]]) -> dict[str, Any]:
    import torch
    from datasets import Dataset
    from transformers import AutoModelForCausalLM, AutoTokenizer, TrainerCallback
    from trl import SFTConfig, SFTTrainer

    from raybias.hardware.devices import fast_bf16
    from raybias.modeling.key_bias import drop_unrotated_key_bias

    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    tokenizer = AutoTokenizer.from_pretrained(config["model"])
    tokenizer.pad_token = tokenizer.eos_token
    dropout = config["recipe.dropout_rate"] if config["recipe.dropout"] else 0.0
    model = AutoModelForCausalLM.from_pretrained(
        config["model"], dtype=torch.float32, attention_dropout=dropout, attn_implementation="eager"
    )
    drop_unrotated_key_bias(model)  # without which Pythia learns nothing in bf16
    steps, size, curve = config["training.steps"], config["training.batch_size"], []

    class Validation(TrainerCallback):
        def on_step_end(self, _: Any, state: Any, *__: Any, **___: Any) -> None:
            if state.global_step == steps or state.global_step % (config["evaluation.every"] or steps) == 0:
                curve.append((time.time(), score(model, tokenizer, data["val"])))

    with tempfile.TemporaryDirectory() as scratch:
        settings = SFTConfig(
            scratch,
            max_steps=steps,
            per_device_train_batch_size=size,
            train_sampling_strategy="sequential",
            optim="adamw_torch_fused",
            learning_rate=config["training.learning_rate"],
            warmup_steps=config["training.warmup_steps"],
            weight_decay=config["training.weight_decay"],
            adam_beta2=config["training.beta2"],
            bf16=fast_bf16("cpu"),
            use_cpu=True,
            activation_checkpointing=False,  # on by default, and slower
            max_length=None,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
            seed=config["seed"],
        )
        rows = Dataset.from_list(list(islice(samples(config, data, tokenizer), steps * size)))
        SFTTrainer(model, settings, train_dataset=rows, processing_class=tokenizer, callbacks=[Validation()]).train()
    return {"curve": json.dumps(curve), "test": score(model, tokenizer, data["test"])}


def run(sweep: raybias.Sweep) -> dict[str, Any]:
    """By trial, its test EM and its val EM against the clock."""
    from ray import tune

    corpus, trials = sweep.corpus, {one.name: one.settings for one in sweep.results.trials}
    assert corpus
    data: dict[str, list[Any]] = {
        "documents": [(f" {one.title}:", [f" {text}" for text in one.sentences]) for one in corpus.documents]
    }
    for split in ("train", "val", "test"):
        data[split] = [(f"Q: {one.text}\nA:", f" {one.answers[0]}") for one in corpus.questions_in(split)]
    with local_ray(verbose=False), tempfile.TemporaryDirectory() as scratch:
        results = tune.Tuner(
            lambda config: trial(trials[config["name"]], data),
            param_space={"name": tune.grid_search(list(trials))},
            tune_config=tune.TuneConfig(reuse_actors=True),
            run_config=tune.RunConfig(storage_path=scratch, verbose=0),
        ).fit()
    if results.errors:
        raise results.errors[0]
    return {
        one.config["name"]: {"test": one.metrics["test"], "curve": json.loads(one.metrics["curve"])} for one in results
    }


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(json.dumps(run(raybias.load_sweep(sys.argv[1]))))
