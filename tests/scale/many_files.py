"""Thousands of small files on the benchmark store."""

import io
import resource
import time

import pyarrow as pa
import pyarrow.parquet as pq

from bench.harness import servers
from bench.harness.usage import cpu_seconds, peak_footprint
from tests.support import scan

MIB = 1 << 20
ROWS = 200


def write_table(folder, files):
    content = io.BytesIO()
    pq.write_table(pa.table({"n": range(ROWS), "text": [f"row {n}" for n in range(ROWS)]}), content)
    for n in range(files):
        path = folder / f"day={n // 100}" / f"{n}.parquet"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.getvalue())


def test_a_warm_scan_costs_its_listing_alone(lake):
    budget, cost = 256 * MIB, {}
    with servers.slow_store(lake.parent) as store:
        for files in (500, 5000):
            write_table(lake / str(files), files)
            with servers.daemon(["s3://lake"], [f"--memory={budget}"], store.env) as daemon:
                pid = daemon.process.pid
                resource.prlimit(pid, resource.RLIMIT_NOFILE, (1024, 1024))
                with peak_footprint(pid) as peak:
                    for state in ("cold", "warm"):
                        store.reset()
                        began, cpu = time.perf_counter(), cpu_seconds(pid)
                        table = scan(f"s3://lake/{files}", "--daemon", daemon.address)
                        cost[state, files] = store.counts()["requests"]
                        took = f"{time.perf_counter() - began:.2f} s, {cpu_seconds(pid) - cpu:.2f} s of CPU"
                        print(f"{files} files, {state}: {took}, {store.counts()}, peak {peak() // MIB} MiB")
                        assert table["n"].to_pylist() == list(range(ROWS)) * files
                counts = store.counts()
                assert (counts["gets"], counts["lists"]) == (0, -(-files // 1000))
                assert counts["requests"] == counts["lists"]
                assert peak() <= budget
    assert cost["cold", 5000] <= 10 * cost["cold", 500]
