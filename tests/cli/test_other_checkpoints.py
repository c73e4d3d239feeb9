"""`evaluate`, `report` and `score` on the work of another trainer."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM

from raybias.analysis.prediction_files import chapter_on
from raybias.modeling.generation import batches
from raybias.scoring.predictions import read_predictions
from raybias.tasks.recall.inference import asker

PROMPT, TOKENS = "Question: {question}\nAnswer:", 5


@pytest.fixture
def answers(cli, corpus_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def answers(model, *options, out="answers.jsonl"):
        own = ["--prompt", r"Question: {question}\nAnswer:", "--max-new-tokens", TOKENS, "--out", out, "--overwrite"]
        answers.said = cli("evaluate", model, corpus_folder, *own, *options).stderr
        return [one.prediction for one in read_predictions(Path(out))]

    return answers


def by_transformers(lm, tokenizer, corpus):
    found = []
    for question in corpus.questions_in("test"):
        ids = tokenizer(PROMPT.format(question=question.text), return_tensors="pt").input_ids
        written = lm.generate(input_ids=ids, max_new_tokens=TOKENS, do_sample=False)[0, ids.shape[1] :]
        found.append(tokenizer.decode(written).partition("</s>")[0].strip().partition("\n")[0].strip())
    return found


def test_a_checkpoint_without_a_tokenizer_is_asked_with_its_own_prompt(answers, cli, llama, corpus, corpus_folder):
    shutil.copytree(llama.name, "checkpoint-5", ignore=shutil.ignore_patterns("tokenizer*"))
    assert "--tokenizer" in cli("evaluate", "checkpoint-5", corpus_folder, status=2).stderr
    assert "{question}" in cli("evaluate", llama.name, corpus_folder, "--prompt", "Q:", status=2).stderr
    expected = by_transformers(AutoModelForCausalLM.from_pretrained(llama.name), llama.tokenizer(), corpus)
    assert answers("checkpoint-5", "--tokenizer", llama.name) == expected


def test_adapters_are_asked_over_their_base_model(answers, llama, corpus):
    torch.manual_seed(0)
    config = LoraConfig(r=2, target_modules="all-linear", init_lora_weights=False, task_type="CAUSAL_LM")
    adapted = get_peft_model(AutoModelForCausalLM.from_pretrained(llama.name), config)
    adapted.save_pretrained("adapters")
    assert answers("adapters") == by_transformers(adapted, llama.tokenizer(), corpus) != answers(llama.name)


def test_the_batch_is_halved_until_it_fits(answers, cli, llama, corpus_folder, monkeypatch):
    def short_of_memory(lm, prompts, ends, limit, settings, *rest):
        if settings.batch_size > most:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return batches.generate(lm, prompts, ends, limit, settings, *rest)

    expected, most = answers(llama.name), 2
    monkeypatch.setattr(asker, "generate", short_of_memory)
    assert answers(llama.name, "--batch-size", 9) == expected
    assert [line.split()[-4] for line in answers.said.splitlines() if "out of memory" in line] == ["4", "2"]
    most = 0
    assert "even with one question" in cli("evaluate", llama.name, corpus_folder, status=1).stderr


@pytest.mark.usefixtures("undrawn")
def test_a_report_compares_files_of_answers(answers, cli, llama):
    answers(llama.name, out="before.jsonl")
    rows = [json.loads(line) for line in Path("before.jsonl").read_text().splitlines()]
    for name, right in {"before.jsonl": (), "after.jsonl": (1,)}.items():
        changed = (row | {"prediction": row["answers"][0] if row["position"] in right else "no"} for row in rows)
        Path(name).write_text("".join(json.dumps(row) + "\n" for row in changed))
    said = cli("report", "before.jsonl", "after.jsonl", "--files", "tables").stdout
    assert "after.jsonl has an EM of 100.0 [19.3, 100.0] on first sentences, and 0.0 [0.0, 61.0] on later" in said
    assert Path("tables/gain-2.csv").read_text("utf-8-sig").splitlines()[1].startswith("sentence 1,2,100")
    assert "cannot be read as predictions" in cli("report", "tables/gain-2.csv", "--out", "x.html", status=2).stderr


def test_a_report_on_answers_does_not_leave_it_at_squads_rule_calling_a_wrong_one_right(answers, llama):
    answers(llama.name)
    rows = [json.loads(line) for line in Path("answers.jsonl").read_text().splitlines()]
    wrong = {"answers": ["1.50 pounds"], "prediction": "150 pounds"}
    for name in ("a.jsonl", "b.jsonl"):
        Path(name).write_text("".join(json.dumps(row | wrong) + "\n" for row in rows))
    chapter = chapter_on([Path("a.jsonl"), Path("b.jsonl")])
    assert "a.jsonl has a MATCH of 0.0 [" in chapter.verdict
    assert "EM is 100.0 and MATCH 0.0" in chapter.cautions[0]
    assert sum(section.chart is not None for section in chapter.sections) == 2
    assert "over documents and the chance in training" in chapter.sections[-1].note


def test_score_takes_a_corpus_folder_and_its_export(cli, corpus, corpus_folder, tmp_path):
    given = {q.id: q.answers[0] if q.position == 1 else "no" for q in corpus.questions_in("val")}
    (tmp_path / "given.json").write_text(json.dumps(given))
    cli("corpus", "export", corpus_folder, "--out", tmp_path / "export")
    for data in (corpus_folder, tmp_path / "export", tmp_path / "export/questions.jsonl"):
        scores = json.loads(cli("score", data, tmp_path / "given.json", "--split", "val", "--json").stdout)
        assert (scores["n"], scores["em_first"], scores["em_later"], scores["missing"]) == (7, 100, 0, 0)
