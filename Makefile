PYTHON ?= python3
BIN := .venv/bin

CLIENT_VERSION ?= 2.1.361

# Tests compare the readers of justfiles and Taskfiles with the programs in here, if they exist.
export PATH := $(CURDIR)/.tools/bin:$(PATH)

.PHONY: demo picture tools test lint fuzz conformance bench check-catalog

demo: .venv/installed
	$(BIN)/python -m sample_transcripts.scratch suggest

picture: .venv/installed
	$(BIN)/python -m sample_transcripts.picture docs/picker.svg

tools:
	test -x .tools/bin/task || micromamba create -q -y -p $(CURDIR)/.tools -c conda-forge just go-task

test: .venv/installed
	$(BIN)/python -m pytest -q -n auto

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

fuzz: .venv/installed
	HYPOTHESIS_PROFILE=fuzz $(BIN)/python -m pytest -q -n auto -m hypothesis

# Check other programs with: make check-catalog PROGRAMS='ruff mypy'
check-catalog: .venv/installed
	$(BIN)/python -m tools.check_catalog $(PROGRAMS)

# Needs Linux, root, npm, micromamba, bubblewrap and socat.
# Check a new client with: make conformance CLIENT_VERSION=latest
conformance: .venv/installed
	npm install --silent --prefix .client --ignore-scripts @anthropic-ai/claude-code@$(CLIENT_VERSION)
	test -d .client/pwsh || micromamba create -q -y -p $(CURDIR)/.client/pwsh -c conda-forge powershell
	ASK_CLIENT_PWSH=$(CURDIR)/.client/pwsh \
		CLAUDE_CLIENT=$$(ls $(CURDIR)/.client/node_modules/@anthropic-ai/claude-code-linux-*/claude | head -n 1) \
		$(BIN)/python -m pytest -q tests/conformance

# The timings are of an installed copy, without the development tools' `.pth` files.
bench:
	$(PYTHON) -m venv .bench
	.bench/bin/python -m pip install --quiet .
	.bench/bin/python -m benchmarks $(BENCH)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	$(BIN)/python -m compileall -q allowminer
	touch $@
