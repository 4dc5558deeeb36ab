"""The Parquet rows on a store with 100 ms to first byte. The freshness check costs a warm query as much."""

from bench.harness.bench import Bench
from bench.suites import _rows
from bench.suites._contenders import Worker
from bench.suites._rows import NO_TARGET


def run(bench: Bench) -> None:
    with bench.store(first_byte_ms=100) as store:
        _rows.queries(bench, store, "Warm", lambda: Worker(bench, store), (NO_TARGET, NO_TARGET, NO_TARGET))
        _rows.cold_reads(bench, store, (NO_TARGET, NO_TARGET))
