PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
WORKERS ?= auto
SEED ?= 1

.PHONY: demo test test-system lint bench chaos soak reference clean

demo: $(VENV)/.runtime
	$(BIN)/saltern demo

test: lint
	$(BIN)/pytest -n $(WORKERS)

# Needs root and the packages in .ci/debian-packages.txt. It changes only throwaway roots.
test-system: $(VENV)/.development
	$(BIN)/pytest -n $(WORKERS) -m system

lint: $(VENV)/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# Takes about ten minutes, nearly all of them Salt's. Run it on a quiet machine.
bench: $(VENV)/.runtime $(VENV)/salt/bin/salt
	$(BIN)/python benchmarks/speed.py local fleet wan --bin $(BIN) --oracle $(VENV)/salt/bin

# Needs libfaketime. `make chaos SEED=2` deals other faults.
chaos: $(VENV)/.runtime
	PYTHONPATH=tests $(BIN)/python -m chaos.run --seed $(SEED)

# Takes half an hour.
soak: $(VENV)/.runtime
	PYTHONPATH=tests $(BIN)/python -m chaos.soak --seed $(SEED)

reference: $(VENV)/.development
	$(BIN)/python docs/make_reference.py

clean:
	rm -rf $(VENV) .mypy_cache .ruff_cache .pytest_cache .import_linter_cache .hypothesis

$(VENV)/.runtime: pyproject.toml requirements-dev.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check -c requirements-dev.txt -e '.[api]'
	$(BIN)/python -m compileall -q src
	touch $@

$(VENV)/.development: $(VENV)/.runtime
	$(BIN)/pip install --quiet --disable-pip-version-check -r requirements-dev.txt
	touch $@

$(VENV)/salt/bin/salt:
	$(PYTHON) -m venv $(VENV)/salt
	$(VENV)/salt/bin/pip install --quiet --disable-pip-version-check salt==3008.4
