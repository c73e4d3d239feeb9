PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
FETCH := import sys; from raybias.corpus.text.embeddings import embed; from raybias.io.hub import find_model; \
	[embed(name, ["a"]) for name in sys.argv[1:4]]; \
	[(model.tokenizer(), model.fetch_weights(), model.file("generation_config.json")) \
	for model in (find_model(name, kind=None) for name in sys.argv[1:])]

.PHONY: install models sweep test test-slow bench lint constraints

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@echo "Installing into .venv; the first time takes a few minutes."
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "raybias needs Python 3.11 or later: make PYTHON=python3.11")'
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(BIN)/pip install --no-compile -c constraints.txt -e '.[dev]' > .venv/install.log 2>&1 || { tail -n 30 .venv/install.log; exit 1; }
	@# pip would compile on one core. Like pip, pass over the few files that are not valid Python.
	@$(BIN)/python -m compileall -qq -j0 -x '/tests/' .venv/lib raybias >> .venv/install.log 2>&1 || true
	@touch $@

# Three encoders, and the small models that presets and tests use. After this, all runs offline.
models: install
	@HF_HUB_DISABLE_PROGRESS_BARS=1 $(BIN)/python -c '$(FETCH)' \
		sentence-transformers/all-MiniLM-L6-v2 intfloat/e5-small-v2 sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2 \
		EleutherAI/pythia-14m HuggingFaceTB/SmolLM2-135M-Instruct \
		distilbert/distilbert-base-cased-distilled-squad cross-encoder/ms-marco-MiniLM-L6-v2 \
		deepset/tinyroberta-squad2

sweep: install
	@$(BIN)/python experiments/tune_dar.py $(ARGS)

test: models
	$(BIN)/pytest -m 'not slow' -n 2 --dist loadfile $(ARGS)

test-slow: models
	$(BIN)/pytest -m 'slow and not extra' -n 2 --dist loadfile $(ARGS)

# FILM is a folder with test.doc.jsonl and test.qa.jsonl; see docs/performance.md. TRL stays out of the environment.
bench: models
	@test -n "$(FILM)" || { echo "usage: make bench FILM=FOLDER"; exit 2; }
	@test -d .venv/bench/trl || $(BIN)/pip install -q --no-deps --target .venv/bench trl==1.20.0
	PYTHONPATH=.venv/bench $(BIN)/python benchmarks/training.py $(FILM) $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Pins what is installed now, by name and version only.
constraints:
	$(BIN)/pip list --format=freeze --exclude raybias --exclude pip | sed 's/+.*//' > constraints.txt
