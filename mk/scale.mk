.PHONY: test-scale
test-slow: test-scale

test-scale: $(CACHED) $(BENCH_TOOL) $(VENV_READY) ## Check memory and descriptors at full size (Linux)
	$(VENV_PYTHON) -m pytest --capture=no tests/scale/many_files.py tests/scale/memory.py
