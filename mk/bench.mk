.PHONY: bench
bench: $(CACHED) $(BENCH_TOOL) $(VENV_READY) ## Run the benchmarks; ONLY=name picks suites, BENCH_ARGS passes flags
	$(VENV_PYTHON) -m bench.run $(BENCH_ARGS) $(ONLY)
