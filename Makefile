PYTHON ?= python3
VENV ?= .venv
# Each has an API server of its own, and mostly waits for it.
JOBS ?= 3
BIN := $(VENV)/bin
TOOLS := $(VENV)-tools/bin
INSTALL := -m pip install --quiet --constraint .ci/constraints.txt
# Files are handed out in the order that tests/conftest.py gives them.
EVERYTHING := --numprocesses=$(JOBS) --dist=loadfile --no-loadscope-reorder
QUICK := --quick --numprocesses=auto --maxprocesses=$(JOBS) --dist=worksteal

.PHONY: test quick coverage oldest lint lint-workflow api docs demo soak bench

test: lint
	$(BIN)/pytest $(EVERYTHING) $(ARGS)

quick: $(VENV)/.dev
	$(BIN)/pytest $(QUICK) $(ARGS)

coverage: $(VENV)/.dev
	$(BIN)/pytest $(EVERYTHING) --cov $(ARGS)

oldest: $(VENV)-oldest/.oldest
	$(VENV)-oldest/bin/pytest $(QUICK) $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

lint-workflow: $(VENV)-tools/.tools
	$(TOOLS)/check-jsonschema --builtin-schema vendor.github-workflows .github/workflows/*.yml
	$(TOOLS)/zizmor --offline --quiet --strict-collection .github

api: $(VENV)/.dev
	$(BIN)/python -m tests.doors.generate
	$(BIN)/python -m tests.surface

docs: $(VENV)-tools/.tools
	$(TOOLS)/python docs/site/build.py

demo: $(VENV)/.dev
	$(BIN)/ktrio demo

soak: $(VENV)/.dev
	$(BIN)/python -m tests.soak $(ARGS)
	$(BIN)/pytest --large

# The peers get an environment of their own, so that nothing else can come to depend on them.
# They come after our pins, since kubesdk demands a PyYAML of its own choice.
bench: $(VENV)-bench/.bench
	$(VENV)-bench/bin/python -m tests.bench $(ARGS)

$(VENV)-bench/.bench: pyproject.toml .ci/constraints.txt tests/bench/requirements.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python $(INSTALL) --editable '.[compress,live,metrics,operator,testing]'
	$(@D)/bin/python -m pip install --quiet -r tests/bench/requirements.txt
	touch $@

$(VENV)-oldest/.oldest: pyproject.toml .ci/constraints.txt .ci/oldest.py
	$(PYTHON) -m venv $(@D)
	$(PYTHON) .ci/oldest.py > $(@D)/constraints.txt
	$(@D)/bin/python -m pip install --quiet --no-compile --constraint $(@D)/constraints.txt --editable '.[suite]'
	touch $@

$(VENV)-tools/.tools: .ci/tools.txt .ci/constraints.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python $(INSTALL) -r .ci/tools.txt
	touch $@

$(VENV)/.dev: pyproject.toml .ci/constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python $(INSTALL) --editable '.[dev]'
	touch $@
