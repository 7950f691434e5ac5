.PHONY: faults soak

# Both need Linux, root, loop devices, iproute2, nftables and e2fsprogs.
faults: install
	$(BIN)/pytest tests/faults $(ARGS)

# For example: make soak ARGS="--minutes 3 --seed 7"
soak: install
	$(BIN)/python -m tests.faults.soak $(ARGS)
