"""Rows that several suites run, each with its own store, daemon and targets."""

import contextlib
from collections.abc import Callable

from bench.harness.bench import Bench
from bench.harness.servers import SlowStore
from bench.suites._contenders import (
    Worker,
    duckdb_on_file,
    duckdb_on_store,
    polars_q6,
    polars_reading,
    pyarrow_reading,
)
from bench.suites._queries import Q6_COLUMNS, q1, q6

# "At least" and "goal", as multiples of the peer's speed.
Target = tuple[float | None, float | None]
NO_TARGET: Target = (None, None)


def queries(
    bench: Bench,
    store: SlowStore,
    state: str,
    start: Callable[[], contextlib.AbstractContextManager[Worker]],
    targets: tuple[Target, Target, Target],
) -> None:
    """Q6 and Q1 in DuckDB, then Q6 in Polars, each beside the same engine on the store."""
    table = bench.lineitem()
    for name, query, (at_least, goal) in (("Q6", q6, targets[0]), ("Q1", q1, targets[1])):
        if bench.wants(work := f"{state}: {name} in DuckDB"):
            with start() as worker, duckdb_on_store(table, store, query) as peer:
                ours, local = worker.in_duckdb(store.uri(table), query), duckdb_on_file(table, query)
                bench.compare(work, ours, peer, beside=[local], at_least=at_least, goal=goal, store=store)
    if bench.wants(work := f"{state}: Q6 in Polars"):
        with start() as worker:
            ours, (at_least, goal) = worker.in_polars(store.uri(table)), targets[2]
            bench.compare(work, ours, polars_q6(table, store), at_least=at_least, goal=goal, store=store)


def all_columns(
    bench: Bench, store: SlowStore, state: str, start: Callable[[], contextlib.AbstractContextManager[Worker]]
) -> None:
    """The whole table from a lower tier, which must be no slower than Polars on the store."""
    table = bench.lineitem()
    if bench.wants(work := f"{state}: all columns, reading every byte"):
        with start() as worker:
            ours = worker.reading_every_byte(store.uri(table))
            bench.compare(work, ours, polars_reading(table, store), at_least=1, store=store)


def cold_reads(bench: Bench, store: SlowStore, targets: tuple[Target, Target]) -> None:
    """Q6's columns, then all columns, each run with a new daemon."""
    table = bench.lineitem()
    for work, columns, peer, (at_least, goal) in (
        ("Cold: Q6's four columns", Q6_COLUMNS, polars_reading(table, store, Q6_COLUMNS), targets[0]),
        ("Cold: all columns", None, pyarrow_reading(table, store), targets[1]),
    ):
        if bench.wants(work):
            with Worker(bench, store, restarts=True) as worker:
                ours = worker.reading(store.uri(table), columns)
                bench.compare(work, ours, peer, at_least=at_least, goal=goal, warmups=1, store=store)
