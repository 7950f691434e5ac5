.PHONY: compare-native ladder

# Both need Linux, a JDK and Maven. For example: make compare-native ARGS="--parts echo --rounds 5"
compare-native: install
	$(BIN)/python -m tools.native $(ARGS)

# For example: make ladder ARGS="--linger 0s --systems native aeron-archive"
ladder: install
	$(BIN)/python -m tools.ladder $(ARGS)
