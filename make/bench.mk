.PHONY: compare compare-clients compare-tls

# Needs Linux, a JDK and Maven. For example: make compare ARGS="--sides streamcluster --rounds 1"
compare: install
	$(BIN)/python -m tools.compare $(ARGS)

compare-clients: install
	$(BIN)/python -m tools.clients $(ARGS)

compare-tls: install
	$(BIN)/python -m tools.compare.tls $(ARGS)
