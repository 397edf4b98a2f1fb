PYTHON ?= python3
BIN := .venv/bin
PACKAGES := $(patsubst %/__init__.py,%,$(filter-out benchmarks/% tests/%,$(wildcard */__init__.py)))
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
PYTEST = $(BIN)/pytest --numprocesses=auto --dist=loadfile $(PYTEST_ARGS)

.PHONY: install demo test test-slow test-large test-root test-interop test-browser fuzz chaos lint format proto docs bench clean

install: .venv/installed

# The top-level folders install under one namespace, which the links reproduce for editing.
.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	@$(BIN)/python -c 'import sys; sys.exit(sys.version_info < (3, 14))' || { \
		echo "Howdah needs Python 3.14 or newer, and .venv has $$($(BIN)/python --version)."; \
		echo "Start again with a newer one: make clean install PYTHON=python3.14"; exit 1; } >&2
	mkdir -p .venv/src/howdah
	for package in $(PACKAGES); do ln -sfn ../../../$$package .venv/src/howdah/$$package; done
	$(PIP) --editable '.[test]'
	touch $@

.venv/linters: .venv/installed
	$(PIP) --editable '.[lint]'
	touch $@

demo: install
	PATH="$(CURDIR)/$(BIN):$$PATH" sh examples/demo.sh

test: install
	$(PYTEST)

test-slow: install
	$(PYTEST) -m 'slow and not root and not interop'

test-large: install
	$(PYTEST) -m large

test-root: install
	.ci/install namespaces
	$(PYTEST) -m root

test-interop: install
	.ci/install hadoop etcd clients web_clients postgres s3
	$(PYTEST) -m 'interop and not root'

test-browser: install
	.ci/install browser
	$(PYTEST) -m browser

# As root: make chaos FAULTS=500 SEED=7
chaos: install
	.ci/install namespaces
	$(BIN)/python -m tests.chaos $(FAULTS:%=--faults %) $(SEED:%=--seed %)

FUZZ_ARGS ?= -max_total_time=60
fuzz: install
	.ci/install fuzzer
	for parser in ipc packets journal; do $(BIN)/python -m tests.fuzz $$parser $(FUZZ_ARGS) || exit; done

lint: .venv/linters
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/linters
	$(BIN)/ruff check --fix --quiet --exit-zero
	$(BIN)/ruff format

proto: .venv/linters
	cd .venv/src && PATH="$(CURDIR)/$(BIN):$$PATH" python -m grpc_tools.protoc \
		--proto_path=. --python_out=. --mypy_out=quiet:. howdah/proto/*.proto

docs: install
	$(BIN)/python -m howdah.common.settings_reference > docs/settings.md
	$(BIN)/python -m benchmarks.chart > docs/performance.svg

# ROWS picks rows by name: make bench ROWS="ls sort"
bench: install
	$(BIN)/python -m benchmarks $(ROWS)

clean:
	rm -rf .venv .bench dist
