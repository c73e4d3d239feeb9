#!/usr/bin/env bash
# How format_1.tar.xz was made: run in a checkout of commit 8733ca6, with its environment activated.
#   bash make_format_1.sh ARCHIVE
# The archive stands for what users have stored, so it is never made again with later code.
set -euo pipefail
checkout=$PWD archive=$(realpath "$1")
mkdir /tmp/project && cd /tmp/project

PYTHONPATH=$checkout python - <<'PYTHON'
from pathlib import Path
from tests import tiny
from tests.commands import write_lines
from tests.reader import tiny as reading

tiny.model("llama", "llama")
reading.encoder("bert")
reading.squad(Path("squad.json"), 20)
ships = tiny.corpus()
write_lines(Path("documents.jsonl"), *({"id": d.id, "title": d.title, "text": d.text, "split": d.split} for d in ships.documents))
write_lines(Path("questions.jsonl"), *({"document_id": q.document_id, "question": q.text, "answer": q.answers[0]} for q in ships.questions))
PYTHON
cat > recall.yaml <<'YAML'
model: ./llama
corpus: corpus
encoding: {cut_vocabulary: true, max_tokens: 64}
recipe: {question_share: 0.5}
training: {steps: 120, batch_size: 8, learning_rate: 1e-2, log_every: 20}
search:
  method: grid
  space: {}
  start_with:
    - {recipe.shuffle: true, recipe.question_share: 0.25}
    - {recipe.quiz: true}
YAML
raybias corpus import --docs documents.jsonl --questions questions.jsonl --encoder none --out corpus
raybias corpus export corpus --out exported-corpus
raybias corpus squad --train squad.json --val-share 0.2 --test-share 0.2 --out reader-corpus
raybias sweep --preset recall.yaml
raybias export runs/recall --trial 03-shuffle --out exported-model
raybias sweep --preset reader model=./bert corpus=reader-corpus reader.method=unanswerable reader.questions=12 \
  reader.epochs=30 training.learning_rate=3e-3 training.warmup_steps=0
raybias export runs/reader --trial 03-unanswerable --out exported-reader

raybias train --preset recall.yaml name=killed recipe.dar=true training.steps=400 training.checkpoint_every=200 \
  training.zero_stage=2 &
until [ -f runs/killed/trials/01-dar/checkpoints/step-200/checkpoint.json ]; do sleep 0.05; done
python -c 'import sys, psutil; driver = psutil.Process(int(sys.argv[1])); [p.kill() for p in [driver, *driver.children(recursive=True)]]' $!

# The logs name the machine's folders. The scripts are DeepSpeed's, and the store is MLflow's.
truncate -s 0 runs/*/sweep.log runs/*/trials/*/checkpoints/*/zero_to_*.py
rm -rf runs/mlflow* runs/mlartifacts mlruns
tar --owner=0 --group=0 -cJf "$archive" .
