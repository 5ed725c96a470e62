PYTHON ?= python3
SWEEP ?= quick
BIN := .venv/bin

.PHONY: sweep demo check test test-all lint install

sweep: install
	$(BIN)/python -m ray_imitation.sweep $(SWEEP)

demo: install
	$(BIN)/python -m ray_imitation.sweep demo

check: lint
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 -m "not sweep and not slow"

test: install
	$(BIN)/python -m pytest -m "not slow"

# The examples and the fault, network and cluster tests come on top of `make test`.
test-all: test
	$(BIN)/python -m pytest -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed. Name one: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
