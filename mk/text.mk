.PHONY: conformance-text test-text-slow
conformance: conformance-text
test-slow: test-text-slow

test-text-slow: ## Run the text property tests on many more files
	$(GO) test ./textencode -run 'EveryCut|WarmAndCold|Fuzz' -specimens 40

# One expectation of this suite is wrong, so it has a runner of its own: see there.
conformance-text: $(CACHED) $(VENV_READY)
	@if [ -f $(CONFORMANCE)/run.py ]; then $(VENV_PYTHON) -B tests/text_conformance.py $(CACHED) $(CONFORMANCE); fi
