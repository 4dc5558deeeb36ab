"""A budget that holds the table's Parquet bytes, and not its decoded columns."""

import contextlib
from collections.abc import Iterator

from bench.harness.bench import Bench
from bench.suites import _rows
from bench.suites._contenders import Worker

# Room for the rows on their way through, beside the file.
WORKING_MIB = 128


def run(bench: Bench) -> None:
    table = bench.lineitem()
    memory = f"{(table.stat().st_size >> 20) + WORKING_MIB}MiB"
    with bench.store() as store:

        @contextlib.contextmanager
        def holding_the_table() -> Iterator[Worker]:
            with Worker(bench, store, memory=memory) as worker:
                for _ in worker.client.open(store.uri(table)).stream():
                    pass
                yield worker
                for tier in ("encoded", "decoded"):
                    held = worker.client.stats()["tiers"][tier]["bytes"]
                    print(f"  {tier} at the end: {held / 2**20:.0f} MiB of {memory}")

        _rows.all_columns(bench, store, "Encoded only", holding_the_table)
        _rows.queries(bench, store, "Encoded only", holding_the_table, ((1, None), (1, None), (1, None)))
