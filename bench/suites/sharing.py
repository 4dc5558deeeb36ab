"""The memory of eight Python processes that each hold the whole table, beside that of one: PSS, the daemon included."""

import contextlib
import sys
from collections.abc import Callable, Iterator

from bench.harness import servers, usage
from bench.harness.bench import Bench
from bench.harness.measure import AnswersDiffer
from bench.harness.processes import ROOT, isolated_environment, worker

WORKERS = 8

# A plain worker: it imports only the client. The checksum reads every byte, since a page that is never read is free.
_WORKER = """
import json, os, sys, zlib, cached
table = cached.connect(sys.argv[1]).open(sys.argv[2])
for line in sys.stdin:
    rows = table.read(limit=json.loads(line)["limit"])
    checksum = 0
    for column in rows.columns:
        for chunk in column.chunks:
            for buffer in filter(None, chunk.buffers()):
                checksum = zlib.adler32(buffer, checksum)
    print(json.dumps({"pid": os.getpid(), "rows": len(rows), "checksum": checksum}), flush=True)
"""


def memory_as_workers_join(
    daemon: servers.Daemon, uri: str, rows: int, measure: Callable[[int], int] = usage.proportional_bytes
) -> Iterator[tuple[int, int]]:
    """Yield the bytes in use by all, before and after each of the workers reads the table."""
    processes, checksums = [daemon.process.pid], set()
    env = isolated_environment({"PYTHONPATH": str(ROOT / "python")})
    with contextlib.ExitStack() as workers:
        for _ in range(WORKERS):
            joined = workers.enter_context(worker([sys.executable, "-c", _WORKER, daemon.address, uri], env=env))
            processes.append(joined.ask(limit=0)["pid"])
            before = sum(map(measure, processes))
            held = joined.ask(limit=None)
            checksums.add(held["checksum"])
            if held["rows"] != rows or len(checksums) > 1:
                raise AnswersDiffer(f"worker {len(processes) - 1} holds other rows: {held}")
            yield before, sum(map(measure, processes))


def run(bench: Bench) -> None:
    with bench.store() as store, bench.daemon(store) as daemon:
        (_, one), *_, (_, all_) = memory_as_workers_join(daemon, store.uri(bench.lineitem()), bench.rows)
    bench.record("one worker", one / 2**20, "MiB")
    bench.record(f"{WORKERS} workers", all_ / 2**20, "MiB")
    bench.record(f"{WORKERS} workers over one", all_ / one, "times", at_most=1.2)
