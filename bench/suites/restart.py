"""A daemon's first answer after a crash, with many entries on disk. Their files may be in the kernel's page cache."""

import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from bench.harness.bench import FULL_ROWS, Bench
from bench.harness.measure import AnswersDiffer

FULL_ENTRIES = 100_000
COLUMNS = GROUPS = 50
GROUP_ROWS = 16


def run(bench: Bench) -> None:

    files = 1 + int(FULL_ENTRIES * bench.rows / FULL_ROWS / (COLUMNS * GROUPS))
    table = pa.table({f"c{n}": np.arange(GROUPS * GROUP_ROWS) + n for n in range(COLUMNS)})

    def write(folder: Path) -> None:
        folder.mkdir()
        for n in range(files):
            pyarrow.parquet.write_table(table, folder / f"{n}.parquet", row_group_size=GROUP_ROWS)

    source = bench.generate(f"chunks-{files}", write)
    answered, loaded = [], []
    with bench.store() as store, tempfile.TemporaryDirectory(dir=bench.data) as folder:
        uri, flag = store.uri(source), f"--disk-dir={folder}"
        with bench.daemon(store, flag) as daemon:
            for n in range(files):
                with daemon.http("/v1/warm", {"uri": f"{uri}/{n}.parquet"}) as response:
                    response.read()
            while daemon.stats()["disk"]["pending_writes"]:
                time.sleep(0.1)
            bench.record("entries on disk", daemon.stats()["tiers"]["disk"]["entries"], "entries")
            daemon.process.kill()
        for n in range(bench.runs):
            store.reset()
            began = time.perf_counter()
            with bench.daemon(store, flag) as daemon:
                with daemon.http("/v1/scan", {"uri": f"{uri}/{n % files}.parquet", "columns": ["c7"]}) as response:
                    rows = pa.ipc.open_stream(response).read_all()
                answered.append(time.perf_counter() - began)
                if not rows.equals(table.select(["c7"])) or store.counts()["gets"]:
                    raise AnswersDiffer("the first scan's rows were wrong, or were fetched")
                while daemon.stats()["disk"]["loading"]:
                    time.sleep(0.05)
                loaded.append(time.perf_counter() - began)
                daemon.process.kill()
    bench.record("from start to the first scan's last row, slowest", max(answered), "s", at_most=2)
    bench.record("from start until every entry is counted, median", statistics.median(loaded), "s")
