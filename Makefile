# Once there is a .venv, its Python stays until you name another.
PYTHON ?= $(if $(realpath .venv/bin/python),.venv/bin/python,python3)
SWEEP ?= quick
BIN := .venv/bin
PARALLEL := --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: sweep demo check test test-all test-gpu lint install

sweep: install
	$(BIN)/python -m ray_imitation.sweep $(SWEEP)

demo: install
	$(BIN)/python -m ray_imitation.sweep demo

check: lint
	$(BIN)/python -m pytest $(PARALLEL) -m "not sweep and not slow"

test: install
	$(BIN)/python -m pytest $(PARALLEL) -m "not slow"

# The examples and the fault, network and cluster tests come on top of `make test`.
test-all: test
	$(BIN)/python -m pytest $(PARALLEL) -m slow

# On a machine with a GPU: every CUDA test, then the benchmark.
test-gpu: install
	$(BIN)/python -c 'import sys, torch; sys.exit(not torch.cuda.is_available() and "PyTorch finds no GPU")'
	$(BIN)/python -m pytest tests/kernels tests/game/test_training.py -k "cuda or test_gpu"
	$(BIN)/python -m ray_imitation bench --device cuda

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# TORCH=cpu or TORCH=cuda chooses PyTorch's build. By default, that depends on whether there is a card.
install:
	@$(PYTHON) deploy/install.py
