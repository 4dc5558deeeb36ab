"""Tests at full size, which `make test-scale` runs. Their names keep them out of `make test`."""
