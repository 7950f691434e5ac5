# See docs/limits.md.

ATHERIS := .cache/fuzz/atheris

.PHONY: fuzz scale

# Needs Linux and clang. For example: make fuzz ARGS="--seconds 600 --targets batches"
fuzz: install $(ATHERIS)
	$(BIN)/python -m tests.fuzz $(ARGS)

$(ATHERIS): | $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --no-deps --only-binary :all: --target $@ atheris==3.0.0

# Needs Linux and 12 GB of disk. For example: make scale ARGS="--parts kill --partitions 300"
scale: install
	$(BIN)/python -m tools.scale $(ARGS)
