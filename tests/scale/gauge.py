"""A process's memory and descriptors, as Linux sees them."""

import contextlib
import re
import threading
from collections.abc import Iterator
from pathlib import Path

MIB = 1 << 20


def footprint(pid: int) -> int:
    """Return the private memory in use, plus the whole size of every memfd that is mapped."""
    private = re.search(r"RssAnon:\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    assert private
    shared = re.findall(r"^(\w+)-(\w+) .* /memfd:", Path(f"/proc/{pid}/maps").read_text(), re.MULTILINE)
    return int(private[1]) * 1024 + sum(int(end, 16) - int(start, 16) for start, end in shared)


def descriptors(pid: int) -> int:
    return len(list(Path(f"/proc/{pid}/fd").iterdir()))


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / 100


@contextlib.contextmanager
def footprints(pid: int) -> Iterator[list[int]]:
    """Sample the footprint every few milliseconds into a list."""
    samples, done = [footprint(pid)], threading.Event()

    def sample() -> None:
        while not done.wait(0.005):
            samples.append(footprint(pid))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield samples
    finally:
        done.set()
        sampler.join()
