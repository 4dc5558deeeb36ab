"""Ten times the rows, in ten files, with the same budget: time may grow as the data does, and memory not at all."""

import statistics
import subprocess
import time
from pathlib import Path

from bench.harness import usage
from bench.harness.bench import Bench
from bench.harness.measure import AnswersDiffer
from bench.harness.processes import TOOL
from bench.harness.servers import SlowStore
from bench.suites._contenders import Worker, duckdb_on_file
from bench.suites._queries import q6

FILES = 10
# Less than one file decodes to, and less than it takes encoded.
SMALL_BUDGETS = ("512MiB", "128MiB")
# Peaks are sampled, and the garbage collector moves them a little.
MEMORY_NOISE = 1.1
MAX_RUNS = 3


def run(bench: Bench) -> None:
    def write(folder: Path) -> None:
        folder.mkdir()
        for seed in range(1, FILES + 1):
            command = ["generate", str(folder / f"{seed:02}.parquet"), f"--rows={bench.rows}", f"--seed={seed}"]
            subprocess.run([TOOL, *command], check=True)

    one, ten = bench.lineitem(), bench.generate(f"lineitem-{FILES}x{bench.rows}", write)
    with bench.store() as store:
        for memory in SMALL_BUDGETS:
            if not bench.wants(work := f"Cold: streaming all columns in {memory}"):
                continue
            small, small_peak = stream(bench, store, memory, one, bench.rows)
            large, large_peak = stream(bench, store, memory, ten, bench.rows * FILES)
            record_growth(bench, f"{work}, time", small, large, "s", FILES)
            record_growth(bench, f"{work}, the daemon's peak memory", small_peak, large_peak, "MiB", MEMORY_NOISE)
        if bench.wants(work := "Warm: Q6 in DuckDB"):
            medians = []
            for files, table, pattern in ((1, one, one), (FILES, ten, ten / "*.parquet")):
                with Worker(bench, store) as worker:
                    ours, peer = worker.in_duckdb(store.uri(table), q6), duckdb_on_file(pattern, q6)
                    medians.append(bench.compare(f"{work}, {files} x", ours, peer, store=store).timings[0].median)
            record_growth(bench, f"{work}, time", medians[0], medians[1], "s", FILES)


def stream(bench: Bench, store: SlowStore, memory: str, table: Path, rows: int) -> tuple[float, float]:
    """Return the median seconds and peak MiB."""
    seconds, peaks = [], []
    for _ in range(min(bench.runs, MAX_RUNS)):
        with (
            Worker(bench, store, memory=memory) as worker,
            usage.peak_footprint(worker.daemon.process.pid) as peak,
        ):
            began = time.perf_counter()
            seen = sum(len(batch) for batch in worker.client.open(store.uri(table)).stream())
            seconds.append(time.perf_counter() - began)
            peaks.append(peak() / 2**20)
        if seen != rows:
            raise AnswersDiffer(f"{table.name} has {rows} rows; cached gave {seen}")
    return statistics.median(seconds), statistics.median(peaks)


def record_growth(bench: Bench, name: str, small: float, large: float, unit: str, at_most: float) -> None:
    bench.record(f"{name}, one file", small, unit)
    bench.record(f"{name}, {FILES} files", large, unit)
    bench.record(f"{name}, growth", large / small, "times", at_most=at_most)
