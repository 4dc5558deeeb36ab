"""What another process uses, from /proc. Elsewhere than on Linux, CPU time reads as zero."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

_SAMPLE_SECONDS = 0.05


def cpu_seconds(pid: int) -> float:
    # The clock that clock_getcpuclockid(3) gives. /proc counts only in ticks of 10 ms.
    return time.clock_gettime(~pid << 3 | 2) if sys.platform == "linux" else 0


def proportional_bytes(pid: int) -> int:
    """Return PSS: each page is shared out among the processes that map it."""
    return _kibibytes(Path(f"/proc/{pid}/smaps_rollup"), "Pss") << 10


def proportional_data_bytes(pid: int) -> int:
    """Return PSS without mapped files, whose share of a library moves as unrelated processes come and go."""
    return sum(_kibibytes(Path(f"/proc/{pid}/smaps_rollup"), kind) for kind in ("Pss_Anon", "Pss_Shmem")) << 10


def footprint_bytes(pid: int) -> int:
    """Return a process's private memory plus the pages of its memfds, whether or not it maps them."""
    segments = {}
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if os.readlink(descriptor).startswith("/memfd:"):
                status = descriptor.stat()
                segments[status.st_ino] = status.st_blocks * 512
    return (_kibibytes(Path(f"/proc/{pid}/status"), "RssAnon") << 10) + sum(segments.values())


@contextlib.contextmanager
def peak_footprint(
    pid: int, measure: Callable[[int], int] = footprint_bytes, every: float = _SAMPLE_SECONDS
) -> Iterator[Callable[[], int]]:
    """Sample the footprint for the length of the block."""
    samples, done = [measure(pid)], threading.Event()

    def sample() -> None:
        while not done.wait(every):
            samples.append(measure(pid))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield lambda: max(samples)
    finally:
        done.set()
        sampler.join()


def _kibibytes(path: Path, name: str) -> int:
    return next(int(line.split()[1]) for line in path.read_text().splitlines() if line.startswith(f"{name}:"))
