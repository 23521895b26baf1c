# Each target installs what it needs: a virtual environment, Node and the page's packages.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
PIP := -m pip install --quiet
# Node comes from PyPI, so that one version builds the page everywhere.
NPM := $(BIN)/python -m scripts.npm
PYTEST := $(BIN)/python -m pytest
REQUIRE := GRAPHWIDGET_REQUIRE_LIBRARIES=1
# Each has a file in requirements/.
MATRIX := bare lowest colab newest

.PHONY: demo page watch lint test test-suites test-heavy test-versions test-all bench
.PHONY: $(MATRIX:%=test-%)

demo: page
	$(BIN)/python -m jupyterlab --ip=127.0.0.1 $(if $(filter 0,$(shell id -u)),--allow-root) \
		$(LAB_FLAGS) notebooks/quickstart.ipynb

page: js/node_modules/.installed
	$(NPM) run build

watch: js/node_modules/.installed
	$(NPM) run watch

lint: .venv/.test js/node_modules/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(NPM) run typecheck
	$(NPM) run lint

test: lint page
	sh scripts/system-packages.sh
	$(BIN)/python -m tests.view.wire_fixtures
	$(NPM) test
	$(REQUIRE) $(PYTEST) -n 2 --dist loadfile
# A process of its own: the pretend GPU, once registered, stays.
	$(REQUIRE) $(PYTEST) tests/accelerator

test-all: test test-suites test-heavy test-versions

test-suites: .venv/.test page
	$(REQUIRE) $(PYTEST) -n 2 tests/suites

# One process each: MindSpore cannot load after Paddle.
test-heavy: .venv-heavy/.installed page
	set -e; for library in tests/heavy/[a-z]*/; do \
		$(REQUIRE) .venv-heavy/bin/python -m pytest $$library; done

test-versions: $(MATRIX:%=test-%)

$(MATRIX:%=test-%): test-%: .venv-%/.installed page
	sh scripts/system-packages.sh
	sh scripts/test-versions.sh $* .venv-$*

bench: .venv/.bench page
	sh scripts/system-packages.sh
	$(BIN)/python -m benchmarks $(ONLY)

.venv/.demo: pyproject.toml requirements/demo.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python $(PIP) -r requirements/demo.txt -e .
	touch $@

.venv/.test .venv/.bench: .venv/.%: requirements/%.txt requirements/test.txt .venv/.demo
	$(BIN)/python $(PIP) -r $<
	touch $@

.venv-%/.installed: requirements/%.txt requirements/matrix.txt pyproject.toml \
		scripts/make-environment.sh | .venv/.demo
	sh scripts/make-environment.sh $* $(CURDIR)/.venv-$*
	touch $@

js/node_modules/.installed: js/package-lock.json .venv/.demo
	$(NPM) ci
	touch $@
