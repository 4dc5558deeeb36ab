"""Black-box tests: they run bin/cached, which `make test-python` builds."""
