PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo lint test test-browser test-install test-oldest docs benchmark

.venv/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[dev]"
	touch $@

demo: .venv/ready
	$(BIN)/simplexnet demo

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile

# Needs chromium, node and npm on the PATH.
test-browser: .venv/ready
	npm install --silent --no-package-lock --prefix tests/browser
	$(BIN)/pytest tests/browser

test-install:
	PYTHON=$(PYTHON) tests/install.sh

# The tests, on the oldest release of each dependency that pyproject.toml allows. Needs uv on the PATH.
test-oldest:
	uv venv --quiet --clear --python $(PYTHON) .venv/oldest
	uv pip install --quiet --python .venv/oldest --resolution lowest-direct -e ".[html]"
	uv pip install --quiet --python .venv/oldest "dask[array,distributed]" mapie mpmath pyvista scikit-fem pytest pytest-xdist
	OMP_NUM_THREADS=1 .venv/oldest/bin/pytest -n 2 --dist loadfile

docs: .venv/ready
	$(BIN)/python docs/make.py --pictures

benchmark: .venv/ready
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[benchmarks]"
	$(BIN)/python -m benchmarks
