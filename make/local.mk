.PHONY: demo

demo: install
	@$(BIN)/streamcluster local demo
