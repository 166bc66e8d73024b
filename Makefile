PYTHON ?= python3
BIN := .venv/bin
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu
# The tests' tensors are tiny, and idle threads would spin on the cores that the other test processes need.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest -q

.PHONY: demo test test-slow lint install cpu-torch

demo: .venv/installed
	$(BIN)/regimecl demo

test: .venv/installed-dev
	$(PYTEST) -n 2 --dist worksteal -m "not slow"

test-slow: .venv/installed-dev
	$(PYTEST) -n 2 --dist worksteal -m slow

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

# PyPI's torch for Linux brings 2.7 GB of CUDA that is never used. pip would retry a dead index for minutes, so ask first.
cpu-torch:
ifeq ($(shell uname -s),Linux)
	@timeout 5 $(BIN)/python -c "import urllib.request as r; r.urlopen('$(TORCH_INDEX)/torch/')" 2>/dev/null \
	&& $(BIN)/pip install --quiet --no-deps --index-url $(TORCH_INDEX) -c constraints.txt torch \
	|| echo "Could not get torch's CPU build from $(TORCH_INDEX), so it comes from pip's usual source."
endif

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(MAKE) --no-print-directory cpu-torch
	$(BIN)/pip install --quiet -c constraints.txt -e .
	$(BIN)/python -m compileall -q regimecl
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet -c constraints.txt -e ".[dev]"
	touch $@
