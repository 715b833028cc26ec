PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint install-check atcoder-check

demo: .venv/installed
	$(BIN)/tadoru demo

test: .venv/installed-dev
	$(BIN)/pytest -n 2

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install-check: .venv/installed
	bash .ci/install-check

atcoder-check: .venv/installed
	bash .ci/atcoder-check "$(CURDIR)/$(BIN)/tadoru"

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed
