PYTHON ?= python3
BIN := .venv/bin
# The tests' tensors are tiny, and idle threads would spin on the cores that the other test processes need.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest -q

.PHONY: demo test test-slow lint install

demo: .venv/installed
	$(BIN)/regimecl demo

test: .venv/installed-dev
	$(PYTEST) -n 2 -m "not slow"

test-slow: .venv/installed-dev
	$(PYTEST) -n 2 --dist worksteal -m slow

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet -c constraints.txt -e ".[dev]"
	touch $@
