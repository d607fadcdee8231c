PYTHON_VERSION := $(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test fix setup lock

demo: .venv/.installed
	-$(BIN)/synrank lexicon install hownet
	$(BIN)/synrank demo

test: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest

fix: .venv/.installed-dev
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

setup: .venv/.installed

# Needs uv. The header is left out because it would record this machine's command line.
LOCK := uv pip compile --quiet --universal --upgrade --no-header --no-annotate --python-version $(PYTHON_VERSION)
lock:
	$(LOCK) pyproject.toml -o requirements.txt
	$(LOCK) pyproject.toml --extra dev --constraint requirements.txt -o requirements-dev.txt

# The environment is recreated when .python-version changes. PYTHON=PATH chooses the interpreter.
.venv/pyvenv.cfg: .python-version
	python=$${PYTHON:-$$(scripts/find-python $(PYTHON_VERSION))} && "$$python" -m venv --clear .venv

.venv/.installed: .venv/pyvenv.cfg requirements.txt pyproject.toml
	$(BIN)/python -m pip install --quiet --requirement requirements.txt --editable .
	touch $@

.venv/.installed-dev: .venv/.installed requirements-dev.txt
	$(BIN)/python -m pip install --quiet --requirement requirements-dev.txt
	touch $@
