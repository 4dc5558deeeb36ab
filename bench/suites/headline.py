"""Eight kinds of work from a Python process, each beside the fastest way to do it without cached."""

import polars as pl
import pyarrow as pa
import pyarrow.csv

from bench.harness.bench import Bench
from bench.harness.measure import in_python
from bench.suites import _rows
from bench.suites._contenders import Worker, duckdb_on_file, polars_reading
from bench.suites._queries import fingerprint, q6


def run(bench: Bench) -> None:
    with bench.store() as store:
        if bench.wants(work := "Warm: all columns, reading every byte"):
            table = bench.lineitem()
            with Worker(bench, store) as worker:
                ours = worker.reading_every_byte(store.uri(table))
                bench.compare(work, ours, polars_reading(table), at_least=2, goal=4, store=store)

        _rows.queries(bench, store, "Warm", lambda: Worker(bench, store), ((2, 4), (0.7, 1.1), (4, 8)))

        if bench.wants(work := "Warm: Q6 in DuckDB on the CSV"):
            text = bench.lineitem("csv")
            with Worker(bench, store) as worker:
                ours = worker.in_duckdb(store.uri(text), q6)
                bench.compare(work, ours, duckdb_on_file(text, q6), at_least=25, goal=60, store=store)

        _rows.cold_reads(bench, store, ((0.7, 1.2), (1, 1.7)))

        if bench.wants(work := "Cold: the local CSV, all columns"):
            text = bench.lineitem("csv")
            with Worker(bench, store, restarts=True) as worker:
                peer = in_python("pyarrow.csv.read_csv", lambda _: pyarrow.csv.read_csv(text), digest=trimmed)
                bench.compare(work, worker.reading(str(text)), peer, at_least=1, goal=2, warmups=1)


def trimmed(rows: pa.Table) -> object:
    """By default cached drops the spaces around unquoted text, and pyarrow keeps them. This is not timed."""
    return fingerprint(pl.DataFrame(rows).with_columns(pl.selectors.string().str.strip_chars(" ")))
