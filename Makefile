PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
BIOME := npx --yes @biomejs/biome@2.6.13

.PHONY: demo test test-slow lint install-check atcoder-check warm warm-sampler

demo: $(VENV)/installed
	$(BIN)/tadoru demo

test: $(VENV)/installed-dev
	$(BIN)/pytest -n 2 --dist worksteal -m "not slow"

test-slow: $(VENV)/installed-dev
	$(BIN)/pytest -n 2 --dist worksteal -m slow

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIOME) ci --error-on-warnings

install-check: $(VENV)/installed
	bash .ci/install-check "$(abspath $(BIN))/python"

atcoder-check: $(VENV)/installed
	bash .ci/atcoder-check "$(abspath $(BIN))/tadoru"

warm: $(VENV)/installed
	$(BIN)/tadoru warm

warm-sampler: $(VENV)/installed
	$(BIN)/python -c "from tadoru.warm import warm_sampler; warm_sampler()"

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ $(VENV)/installed
