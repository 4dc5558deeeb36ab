"""Budgets that hold the Parquet bytes that the work reads, and not what they decode to."""

import contextlib
from collections.abc import Iterator

from bench.harness.bench import Bench
from bench.suites import _rows
from bench.suites._contenders import Worker

# Room for the rows on their way through, beside the encoded chunks.
WORKING_MIB = 80
# The columns of Q1 or Q6 are under this share of the file. Decoded, they are larger than all of it.
QUERY_SHARE = 1 / 3


def run(bench: Bench) -> None:
    file_mib = bench.lineitem().stat().st_size / 2**20
    with bench.store() as store:

        @contextlib.contextmanager
        def with_room_for(share: float) -> Iterator[Worker]:
            memory = f"{round(file_mib * share) + WORKING_MIB}MiB"
            with Worker(bench, store, memory=memory) as worker:
                yield worker
                tiers = worker.client.stats()["tiers"]
                encoded, decoded = (tiers[tier]["bytes"] >> 20 for tier in ("encoded", "decoded"))
                print(f"  of {memory}, {encoded} MiB ended up encoded and {decoded} MiB decoded\n")

        _rows.all_columns(bench, store, "Encoded only", lambda: with_room_for(1))
        targets = ((1, None), (1, None), (1, None))
        _rows.queries(bench, store, "Encoded only", lambda: with_room_for(QUERY_SHARE), targets)
