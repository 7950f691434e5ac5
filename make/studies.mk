.PHONY: studies

# Needs Linux. For example: make studies ARGS="--parts cold disk"
studies: install
	$(BIN)/python -m tools.studies $(ARGS)
