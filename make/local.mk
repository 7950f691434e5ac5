.PHONY: demo

demo: install
	@mkdir -p .cache
	@$(BIN)/streamcluster local demo --report .cache/demo-report.html
