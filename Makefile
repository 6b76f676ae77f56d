PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
TYPESCRIPT := typescript@5.9.3

.PHONY: install demo test lint lint-python lint-page

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml setup.py
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/lgss demo

# A file's tests share fixtures, so each file stays in one process. The summary says what was skipped, and why.
test: install
	$(BIN)/python -m pytest -n 2 --dist loadfile -rfEs

lint: lint-python lint-page

lint-python: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# TypeScript only checks the review page's JSDoc types; nothing is built. It needs Node.
lint-page:
	npx --yes --package $(TYPESCRIPT) tsc --project lgss_jax/labelling/page/jsconfig.json
