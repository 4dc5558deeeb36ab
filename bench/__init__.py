"""Side-by-side benchmarks. `make bench` runs them; bench/README.md says how to add one."""

import sys
from pathlib import Path

# Measure this checkout's client, whatever is installed.
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python"))
