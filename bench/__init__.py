"""Side-by-side benchmarks. `make bench` runs them; bench/README.md says how to add one."""
