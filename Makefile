# `make demo` and `make test` each install what they need into .venv.

PYTHON ?= python3
BIN := .venv/bin
# The folders whose tests build little, and need no editor, browser or agent.
QUICK := cpp patches project leaks lock models comparison experiments/decisions released docs

.PHONY: demo quick test lint linters editors hooks vsix

demo: .venv/base
	$(BIN)/python demo/tour.py

quick: linters
	$(BIN)/pytest --numprocesses auto --dist worksteal $(addprefix tests/,$(QUICK))

test: lint
	scripts/setup-toolchain
	scripts/setup-windows
	scripts/setup-agents
	$(BIN)/pytest --numprocesses auto --dist worksteal

lint: editors linters

linters: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/evallock check
	@if [ -d vscode-client/node_modules ]; then \
		set -x; npm --prefix vscode-client run --silent check; \
	elif [ -n "$$CI" ]; then echo "In CI the client's checks may not be skipped."; exit 1; \
	else echo "Skipped the client's linter and type checker: they need Node.js 20 and npm."; fi

editors:
	scripts/setup-editors

hooks: .venv/dev
	$(BIN)/pre-commit install

vsix:
	cd vscode-client && npm ci && npm run package

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("evallock needs Python 3.11 or later. Name one: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/base: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@ .venv/base
