"""A process's memory and descriptors, as Linux sees them."""

import contextlib
import re
from collections.abc import Callable
from pathlib import Path

from bench.harness import usage

MIB = 1 << 20


def footprint(pid: int) -> int:
    """Return the private memory in use, plus the whole size of every memfd that is mapped."""
    private = re.search(r"RssAnon:\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    assert private
    shared = re.findall(r"^(\w+)-(\w+) .* /memfd:", Path(f"/proc/{pid}/maps").read_text(), re.MULTILINE)
    return int(private[1]) * 1024 + sum(int(end, 16) - int(start, 16) for start, end in shared)


def descriptors(pid: int) -> int:
    return len(list(Path(f"/proc/{pid}/fd").iterdir()))


def peak_memory(pid: int) -> contextlib.AbstractContextManager[Callable[[], int]]:
    """Unlike the benchmarks' footprint, this one counts clients' buffers, which have no descriptor."""
    return usage.peak_footprint(pid, footprint, every=0.005)
