PYTHON ?= python3
BIN := .venv/bin
OLDEST := .venv-oldest
PYTEST := -m pytest --quiet --numprocesses 2

# Without bytecode, each process that the tests start takes five seconds to import, and not one.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo lint test test-all test-oldest doc html tour

install: .venv/.installed

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/python examples/demo.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test: install
	OMP_NUM_THREADS=1 $(BIN)/python $(PYTEST) -m "not slow"

test-all: install
	OMP_NUM_THREADS=1 $(BIN)/python $(PYTEST)

# Pin what users install to the lowest versions in pyproject.toml; the test tools may be any that fit.
$(OLDEST)/.installed: pyproject.toml
	$(PYTHON) -m venv --clear $(OLDEST)
	$(OLDEST)/bin/python -m pip install --quiet uv
	$(OLDEST)/bin/python -m uv pip compile --quiet --resolution lowest-direct --no-deps \
		--extra plot --extra cvxpy --extra distributed pyproject.toml -o $(OLDEST)/pins.txt
	$(OLDEST)/bin/python -m uv pip install --quiet --constraint $(OLDEST)/pins.txt --editable ".[test]"
	touch $@

test-oldest: $(OLDEST)/.installed
	OMP_NUM_THREADS=1 NUMBA_CACHE_DIR=$(CURDIR)/$(OLDEST)/kernels $(OLDEST)/bin/python $(PYTEST)

doc: html tour

html: install
	OMP_NUM_THREADS=1 $(BIN)/sphinx-build --quiet --fail-on-warning doc doc/_build/html

tour: install
	OMP_NUM_THREADS=1 $(BIN)/jupyter-execute examples/tour.ipynb
