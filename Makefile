PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo lint test test-browser test-install docs benchmark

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

docs: .venv/ready
	$(BIN)/python docs/make.py --pictures

benchmark: .venv/ready
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[benchmarks]"
	$(BIN)/python -m benchmarks
