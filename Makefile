PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install models sweep test test-slow lint constraints

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@echo "Installing into .venv; the first time takes a few minutes."
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "raybias needs Python 3.11 or later: make PYTHON=python3.11")'
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(BIN)/pip install -c constraints.txt -e '.[dev]' > .venv/install.log 2>&1 || { tail -n 30 .venv/install.log; exit 1; }
	@touch $@

# The model of the laptop and smoke presets. After this, sweeps and tests run offline.
models: install
	@$(BIN)/python -c 'from raybias.recall.hub import find_model; find_model("EleutherAI/pythia-14m").fetch_weights()'

sweep: install
	@$(BIN)/python experiments/tune_dar.py $(ARGS)

test: models
	$(BIN)/pytest -m 'not slow' $(ARGS)

test-slow: models
	$(BIN)/pytest -m slow $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Pins what is installed now, by name and version only.
constraints:
	$(BIN)/pip list --format=freeze --exclude raybias --exclude pip | sed 's/+.*//' > constraints.txt
