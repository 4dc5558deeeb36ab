"""Each run meets a new daemon, which has only its disk tier. That tier's files may be in the kernel's page cache."""

import contextlib
import tempfile
from collections.abc import Iterator

from bench.harness.bench import Bench
from bench.suites import _rows
from bench.suites._contenders import Worker


def run(bench: Bench) -> None:
    with bench.store() as store:

        @contextlib.contextmanager
        def restarting() -> Iterator[Worker]:
            with (
                tempfile.TemporaryDirectory(dir=bench.data) as folder,
                Worker(bench, store, f"--disk-dir={folder}", "--disk=8GiB", restarts=True) as worker,
            ):
                yield worker

        _rows.all_columns(bench, store, "Disk only", restarting)
        _rows.queries(bench, store, "Disk only", restarting, ((1, None), (1, None), (1, None)))
