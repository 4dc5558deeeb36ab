"""Warm, filtered reads of a small file under --trust-for. Each client is a process that asks without a pause."""

import json
import multiprocessing
import statistics
import subprocess
import sys
import time
from multiprocessing.queues import SimpleQueue
from multiprocessing.synchronize import Barrier
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

import cached
from bench.harness.bench import Bench
from bench.harness.measure import AnswersDiffer
from bench.harness.processes import ROOT

ROWS = 1000
CLIENTS = (1, 16, 256)
SECONDS_PER_RUN = 0.6
WAIT_SECONDS = 120


def run(bench: Bench) -> None:
    def write(path: Path) -> None:
        keys = range(ROWS)
        columns = {"id": keys, "name": [f"item {key}" for key in keys], "price": [key / 4 for key in keys]}
        pyarrow.parquet.write_table(pa.table(columns), path)

    table = bench.generate(f"small-{ROWS}.parquet", write)
    with bench.store() as store, bench.daemon(store, "--trust-for=1h") as daemon:
        for clients in CLIENTS:
            if not bench.wants(name := f"{clients} client{'s' * (clients > 1)}"):
                continue
            # A new process, since this one has the engines' threads and must not fork.
            arguments = [daemon.address, store.uri(table), str(clients), str(seconds := SECONDS_PER_RUN * bench.runs)]
            times = json.loads(subprocess.check_output([sys.executable, "-m", __name__, *arguments], cwd=ROOT))
            bench.record(f"{name}, median", statistics.median(times) * 1e3, "ms", at_most=1 if clients == 1 else None)
            bench.record(f"{name}, p99", statistics.quantiles(times, n=100)[-1] * 1e3, "ms")
            bench.record(f"{name}, throughput", len(times) / seconds, "requests/s")


def ask(table: cached.Table, number: int) -> float:
    first = number * 7 % ROWS
    began = time.perf_counter()
    rows = table.read(where=f"id >= {first} AND price < {ROWS + number}")
    seconds = time.perf_counter() - began
    if len(rows) != ROWS - first or rows["id"][0].as_py() != first:
        raise AnswersDiffer(f"wrong rows for id >= {first}")
    return seconds


def keep_asking(table: cached.Table, seconds: float, together: Barrier, results: "SimpleQueue[object]") -> None:
    try:
        ask(table, 0)
        number = together.wait(WAIT_SECONDS) * 1_000_000
        times: list[float] = []
        deadline = time.perf_counter() + seconds
        while time.perf_counter() < deadline:
            times.append(ask(table, number + len(times)))
        together.wait(WAIT_SECONDS)
        results.put(times)
    except Exception as failure:
        together.abort()
        results.put(repr(failure))


def main(address: str, uri: str, clients: int, seconds: float) -> None:
    table = cached.connect(address).open(uri)
    ask(table, 0)
    forking = multiprocessing.get_context("fork")
    together, results = forking.Barrier(clients), forking.SimpleQueue()
    for _ in range(clients):
        forking.Process(target=keep_asking, args=(table, seconds, together, results)).start()
    replies = [results.get() for _ in range(clients)]
    if failures := {reply for reply in replies if isinstance(reply, str)}:
        sys.exit("\n".join(failures))
    json.dump([seconds for times in replies for seconds in times], sys.stdout)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), float(sys.argv[4]))
