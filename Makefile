# Each target does its own set-up. ARGS goes to the program: make demo ARGS=--check
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
PIN := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate
export PATH := $(PATH):$(abspath $(VENV))/postgresql/bin

.PHONY: demo test lint soak chaos bench pin postgresql

demo: $(VENV)/.runtime postgresql
	$(BIN)/refund-desk demo $(ARGS)

test: $(VENV)/.dev postgresql
	@sh .ci/provide chromium $(VENV)
	$(BIN)/pytest -n 2 $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

soak chaos: $(VENV)/.dev postgresql
	$(BIN)/python -m tests.faults.$@ $(ARGS)

bench: $(VENV)/.dev postgresql
	$(INSTALL) -c requirements-dev.txt -r requirements-bench.txt
	$(BIN)/python -m tests.benchmarks $(ARGS)

# Run after changing pyproject.toml. To move to newer releases: make pin ARGS=--upgrade
pin: | $(BIN)/pip
	$(INSTALL) uv
	$(PIN) pyproject.toml --extra dev -o requirements-dev.txt $(ARGS)
	$(PIN) pyproject.toml -c requirements-dev.txt -o requirements.txt

postgresql: $(VENV)/.runtime
	@sh .ci/provide postgresql $(VENV)

$(BIN)/pip:
	@sh .ci/provide venv $(VENV)

$(VENV)/.runtime: requirements.txt pyproject.toml | $(BIN)/pip
	$(INSTALL) -r requirements.txt -e .
	@touch $@

$(VENV)/.dev: requirements-dev.txt $(VENV)/.runtime
	$(INSTALL) -r requirements-dev.txt
	@touch $@
