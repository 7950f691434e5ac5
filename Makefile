PYTHON ?= python3
# Many tests wait on brokers, so more processes than cores still pays.
TEST_PROCESSES ?= 3
VENV := .venv
BIN := $(VENV)/bin
KERNELS := $(shell grep -rl --include='*.py' '^\# cython:' wire broker client bench) $(shell find wire broker client bench -name '*.pxd')

OWN_TESTS := $(BIN)/pytest --numprocesses $(TEST_PROCESSES) --dist loadfile tests \
	$(addprefix --ignore tests/,compat chart differential faults)

.PHONY: install test test-all lint format compat simulate lock clean

install: $(VENV)/.kernels

$(VENV)/.installed: pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed; set PYTHON=")'
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --requirement requirements.lock
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@

$(VENV)/.kernels: $(VENV)/.installed setup.py $(KERNELS)
	$(BIN)/python setup.py --quiet build_ext --inplace
	touch $@

test: install
	$(OWN_TESTS) -m 'not long'

test-all: install
	$(OWN_TESTS)

# For example: make compat ARGS="-m 'not long'"
compat: install
	$(BIN)/pytest --timeout 400 tests/compat tests/chart tests/differential $(ARGS)

# For example: make simulate ARGS="--replay 314"
simulate: install
	$(BIN)/python -m tests.simulation $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: install
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format .

# Needs uv.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-header --no-annotate \
		--output-file requirements.lock pyproject.toml

clean:
	rm -rf $(VENV) build dist *.egg-info
	find wire broker client bench -name '*.so' -delete

-include make/*.mk
