# Once there is a .venv, its Python stays until you name another.
PYTHON ?= $(if $(realpath .venv/bin/python),.venv/bin/python,python3)
SWEEP ?= quick
TORCH_INDEX ?= https://download.pytorch.org/whl
LOWEST ?= .venv-lowest
BIN := .venv/bin
PARALLEL := --numprocesses auto --maxprocesses 4 --dist worksteal

.PHONY: sweep demo check test test-all test-gpu test-lowest lint install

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

# Runs `smoke` and its report on the lowest versions that pyproject.toml allows, in an environment of
# their own. Those versions need Python 3.11 or 3.12. An empty TORCH_INDEX= takes PyTorch from PyPI.
test-lowest:
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/pip install --quiet uv
	$(LOWEST)/bin/uv pip install --python $(LOWEST) --resolution lowest-direct --only-binary :all: \
		$(if $(TORCH_INDEX),--torch-backend cpu) --requirements pyproject.toml
	$(LOWEST)/bin/python -m ray_imitation.sweep smoke --out $(LOWEST)/runs
	$(LOWEST)/bin/python -m ray_imitation report smoke --out $(LOWEST)/runs
	ls $(LOWEST)/runs/mlartifacts/*/*/artifacts/report.html # a sweep only warns if MLflow fails

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# TORCH=cpu, cuda or cu126 chooses PyTorch's build. By default, the GPU and its driver decide.
install:
	@$(PYTHON) deploy/install.py
