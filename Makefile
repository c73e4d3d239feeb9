PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install models sweep test test-slow bench reference lint constraints

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@echo "Installing into .venv; the first time takes a few minutes."
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "raybias needs Python 3.11 or later: make PYTHON=python3.11")'
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(BIN)/pip install --no-compile -c constraints.txt -e '.[dev]' > .venv/install.log 2>&1 || { tail -n 30 .venv/install.log; exit 1; }
	@# pip would compile on one core. Like pip, pass over the few files that are not valid Python.
	@$(BIN)/python -m compileall -qq -j0 -x '/tests/' .venv/lib raybias >> .venv/install.log 2>&1 || true
	@touch $@

# What the default sweep, `teach` on a CPU and the tests use. After this, they run offline.
models: install
	@$(BIN)/raybias download
	@$(BIN)/raybias download --preset teach --model distilbert/distilbert-base-cased-distilled-squad \
		--model intfloat/e5-small-v2 --model sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2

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

# The manual's pages on commands and settings.
reference: install
	$(BIN)/python benchmarks/reference.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Pins what is installed now, by name and version only.
constraints:
	$(BIN)/pip list --format=freeze --exclude raybias --exclude pip | sed 's/+.*//' > constraints.txt
