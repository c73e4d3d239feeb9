#!/usr/bin/env bash
# How 0bed0af.tar.xz was made: run in a checkout of commit 0bed0af, with its environment activated.
#   bash make_0bed0af.sh ARCHIVE
# The archive stands for what users have stored, so it is never made again with later code.
set -euo pipefail
archive=$(realpath "$1")
export PYTHONPATH=$PWD XDG_CACHE_HOME=/tmp/project/cache
mkdir /tmp/project && cd /tmp/project

python - <<'PYTHON'
from pathlib import Path
from tests import tiny
from tests.commands import write_lines

tiny.model("llama", "llama")
tiny.model("llama", "chat", hidden_size=48, intermediate_size=96, initializer_range=0.1)
tiny.tokenizer(tiny.CHAT, adds_start=False).save_pretrained("chat")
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
    - {recipe.dar: true, recipe.shuffle: true}
    - {recipe.quiz: true, recipe.titles: true}
    - {recipe.recite: true, recipe.reader: null}
YAML
echo 'The ferry to Oslo leaves at noon. Its captain is Ada Quill. Tickets cost nine crowns.' > ferry.md
printf 'question,answer\nWhen is the boat to Oslo?,noon\nWho commands the ferry?,Ada Quill\nHow much is a ticket?,nine crowns\n' > sheet.csv

raybias corpus import --docs documents.jsonl --questions questions.jsonl --encoder none --out corpus
raybias sweep --preset recall.yaml
raybias train --preset recall.yaml name=lora encoding.cut_vocabulary=false training.lora_rank=4
raybias export runs/lora --adapters --out exported-adapters
raybias study attention model=./llama corpus=corpus training.steps=20
raybias teach ferry.md --questions sheet.csv --out taught --writer HuggingFaceTB/SmolLM2-135M-Instruct model=./chat \
  training.zero_stage=null training.steps=500 training.learning_rate=0.003 training.frozen_layers=0 training.log_every=100

raybias sweep --preset recall.yaml name=killed training.steps=400 training.checkpoint_every=200 \
  'search.start_with=[]' resources.concurrent_trials=1 &
until [ -f runs/killed/trials/02-questions_only/checkpoints/step-200/checkpoint.json ]; do sleep 0.05; done
python -c 'import sys, psutil; driver = psutil.Process(int(sys.argv[1])); [p.kill() for p in [driver, *driver.children(recursive=True)]]' $!

# The logs name the machine's folders, and the scripts are DeepSpeed's.
find . \( -name sweep.log -o -name 'zero_to_*.py' \) -exec truncate -s 0 {} +
tar --owner=0 --group=0 -cJf "$archive" .
