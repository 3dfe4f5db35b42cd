PYTHON ?= $(shell for name in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$name -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$name && break; done)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
TESTS ?=
BENCH ?=
PYTEST := $(BIN)/pytest --numprocesses auto --dist worksteal

.PHONY: demo check test-without-servers test bench docs editor lint lock

# Run the bundled workflow against its own flaky service. Needs only Python.
demo: .venv/product.stamp
	$(BIN)/mulligan demo

# Lint, types, and every test that needs no server or browser.
check: .venv/development.stamp
	@$(MAKE) --no-print-directory --jobs 2 lint test-without-servers

test-without-servers: .venv/development.stamp
	$(PYTEST) --without-servers --fork-commands $(TESTS)

# Run the tests beside a throwaway Kafka and Postgres. Some of them: make test TESTS="tests/core -x"
# Brokers that live for minutes would spend more on optimising their code than it saves.
test: export JDK_JAVA_OPTIONS = -XX:TieredStopAtLevel=1 -XX:+UseSerialGC
test: .venv/development.stamp
	$(BIN)/python -m scripts.browser
	$(BIN)/python scripts/services.py run -- $(PYTEST) $(TESTS)

# Measure speed and memory against the targets. Some of them: make bench BENCH="chain --backend embedded"
bench: .venv/development.stamp
	$(BIN)/python -m benchmarks $(BENCH)

# Build the manual as a site. A link to a page, heading or file that does not exist fails it.
docs: .venv/development.stamp
	rm -rf build/docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs --doctree-dir build/docs/.doctrees . build/docs
	cp build/docs/README.html build/docs/index.html
	@echo "Open build/docs/index.html. For excerpts in search results, serve it: python3 -m http.server -b 127.0.0.1 -d build/docs"

# Bundle the editor's source into the console's static files, which are committed, so that installing needs no Node.
editor:
	cd editor && npm ci && npm run build

lint: .venv/development.stamp build/imports/mulligan/pyproject.toml
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/mypy scripts
	PYTHONPATH=build/imports $(BIN)/lint-imports

# Pin what pyproject.toml now asks for, keeping the pins that still fit. To move them too: make lock LOCK=--upgrade
lock: | $(BIN)/python
	$(INSTALL) uv
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --group dev --universal --python-version 3.11 \
		--no-header --no-annotate --output-file requirements.txt $(LOCK)

$(BIN)/python:
	$(if $(PYTHON),,$(error Python 3.11 or later is needed; name it with PYTHON=...))
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/product.stamp: pyproject.toml requirements.txt | $(BIN)/python
	$(INSTALL) --constraint requirements.txt --editable .
	touch $@

.venv/development.stamp: pyproject.toml requirements.txt | $(BIN)/python
	$(INSTALL) --requirement requirements.txt --editable '.[all]'
	touch $@

# mypy finds the folders under the name that they are installed as through this link.
build/imports/mulligan/pyproject.toml:
	mkdir -p build/imports
	ln -sfn ../.. build/imports/mulligan
