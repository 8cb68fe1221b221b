# Needs Python 3.11 or later, and make. Each target installs whatever else it needs.

PYTHON ?= $(shell command -v python3.11 || echo python3)
BIN := .venv/bin
# One more than the cores, since tests also wait.
WORKERS ?= $(shell expr $$(getconf _NPROCESSORS_ONLN) + 1)

.PHONY: help run test lint compatible schema migration data-set bench browser pooler constraints

help: ## List these targets
	@awk -F':.*## ' '/^[a-z-]+:.*## / { printf "make %-12s %s\n", $$1, $$2 }' Makefile

run: .venv/.has-server ## Serve on localhost. Options go in ARGS, as in ARGS="--port 9000"
	@$(BIN)/python -m compileall -q app
	@exec $(BIN)/forgetwell serve $(ARGS)

test: .venv/.has-dev browser pooler ## Run the tests. Options go in ARGS, as in ARGS="-k erasure"
	@$(BIN)/python -m compileall -q app migrations
	$(BIN)/pytest --numprocesses $(WORKERS) --maxprocesses 4 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: .venv/.has-dev ## Check style, types and the order of imports between folders
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

compatible: .venv/.has-server ## Name each change to the schema that breaks clients of the last release
	$(BIN)/python .ci/check_schema.py

schema: .venv/.has-server ## Write schema.graphql
	$(BIN)/forgetwell schema > schema.graphql

migration: .venv/.has-dev ## Draft a migration from the models, as in NAME="Add labels"
	$(BIN)/python -m migrations.draft "$(or $(NAME),$(error Name it: make migration NAME="Add labels"))"
	$(BIN)/ruff format migrations

data-set: .venv/.has-dev ## Store a data set of the current format, which every later release must open
	$(BIN)/python -m tests.upgrade.write

bench: .venv/.has-bench ## Run the benchmarks, as in LOCOMO=locomo10.json
	$(BIN)/python -m benchmarks --locomo "$(or $(LOCOMO),$(error Give the data set: make bench LOCOMO=path))" $(ARGS)

browser: .venv/.has-dev ## Install what the tests of pages and clients need: Chromium, Node and npm packages
	@$(BIN)/python .ci/install_browser.py

pooler: .venv/.has-dev ## Install PgBouncer, for the tests of several servers
	@$(BIN)/python .ci/install_pooler.py

constraints: ## Pin the newest versions that pyproject.toml allows
	$(PYTHON) -m venv --clear .venv-constraints
	.venv-constraints/bin/pip install --quiet --no-compile --editable ".[dev,bench]"
	echo '# Written by `make constraints`.' > constraints.txt
	.venv-constraints/bin/pip freeze --exclude-editable >> constraints.txt
	rm -r .venv-constraints

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Forgetwell needs Python 3.11: set PYTHON=path")'
	$(PYTHON) -m venv .venv

# An empty file for each set of dependencies says when it was installed.
.venv/.has-server .venv/.has-dev .venv/.has-bench: .venv/.has-%: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing the $* dependencies into .venv, which takes about a minute…"
	@$(BIN)/pip install --quiet --constraint constraints.txt --editable ".$(filter-out [server],[$*])"
	@touch $@ .venv/.has-server
