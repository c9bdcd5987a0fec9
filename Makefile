PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
STORES := --extra gcs --extra azure
READY := $(VENV)/.ready

.PHONY: demo test test-real lint lock

demo: $(READY)
	$(BIN)/tfknot serve --demo

test: $(READY)
	$(BIN)/pytest -n 2 --ignore=tests/real

# Needs the programs that .ci/install-tools fetches.
test-real: $(READY)
	$(BIN)/pytest -n 2 --dist loadfile tests/real

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs uv.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate pyproject.toml $(STORES) -o requirements.txt
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate pyproject.toml --all-extras -c requirements.txt -o requirements-dev.txt

$(READY): requirements-dev.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "tfknot needs Python 3.11 or later: try make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --requirement requirements-dev.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	$(BIN)/python -m compileall -q core connectors workers service
	touch $@
