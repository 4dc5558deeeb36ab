"""Hudi tables from outside, with hudi-rs as a second reader of what the tests write."""

import gzip
import json
import subprocess
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hudi import HudiTableBuilder

from bench.harness.processes import TOOL
from bench.harness.servers import Daemon, SlowStore
from tests.support import StartDaemon, assert_same_rows, cached, http_scan, scan


def write(folder: Path, *flags: str) -> Path:
    subprocess.run([TOOL, "hudi", folder, *flags], check=True)
    return folder


def hudi_rs(table: Path) -> pa.Table:
    return pa.Table.from_batches(HudiTableBuilder.from_base_uri(str(table)).build().read()).sort_by("id")


@pytest.mark.parametrize(("version", "positions"), [(6, False), (8, True), (8, False), (9, True)])
def test_hudi_rs_reads_the_same_rows(lake: Path, daemon: Daemon, version: int, positions: bool) -> None:
    table = write(lake / "t", f"--table-version={version}", f"--positions={positions}", "--slices=2", "--deletes=300")
    want = hudi_rs(table)
    assert want.num_rows == 2 * (10_000 - 300)
    assert set(want["ts"].to_pylist()) == {0, 1, 2}
    for got in (scan(table), http_scan(daemon, uri="s3://lake/t"), scan(table, "--daemon", daemon.address)):
        assert_same_rows(got.sort_by("id"), want)


@pytest.mark.parametrize("positions", [True, False])
def test_logs_of_many_pages_under_a_small_budget(lake: Path, start_daemon: StartDaemon, positions: bool) -> None:
    table = write(lake / "t", "--rows=60000", "--updates=60000", "--deletes=5000", f"--positions={positions}")
    want = hudi_rs(table)
    daemon = start_daemon("--memory=16MiB")
    for reader in ("native", "stock"):
        assert_same_rows(http_scan(daemon, uri="s3://lake/t", options={"reader": reader}).sort_by("id"), want)


def test_tickets_read_a_slice_in_ranges(lake: Path, daemon: Daemon) -> None:
    table = write(lake / "t", "--deletes=300")
    done = cached("plan", table, "--partitions=4", "--set=min_range_bytes=0", "--json")
    tickets = [split["ticket"] for split in json.loads(done.stdout)["splits"]]
    assert len(tickets) == 4
    assert_same_rows(pa.concat_tables(http_scan(daemon, ticket=ticket) for ticket in tickets), hudi_rs(table))


def test_merged_columns_outlast_a_restart(
    lake: Path, store: SlowStore, start_daemon: StartDaemon, tmp_path: Path
) -> None:
    table = write(lake / "t")
    flags = (f"--disk-dir={tmp_path / 'disk'}", "--disk=256MiB")
    first = start_daemon(*flags)
    http_scan(first, uri="s3://lake/t")
    first.process.terminate()
    first.process.wait()
    second = start_daemon(*flags)
    store.reset()
    assert_same_rows(http_scan(second, uri="s3://lake/t"), hudi_rs(table))
    assert store.counts()["gets"] == 0
    assert second.stats()["tiers"]["encoded"]["misses"] <= 1, "only the footer may be read again: no merge"


def test_estimate_on_the_command_line_and_over_http(lake: Path, daemon: Daemon) -> None:
    table = write(lake / "t", "--slices=3", "--rows=500", "--updates=100")
    local = json.loads(cached("estimate", table, "--json").stdout)
    want = {"rows": 1500, "exact": True, "files": 3, "sampled_files": 3, "log_files": 6, "index_file_groups": 10}
    assert {name: local[name] for name in want} == want
    assert json.loads(cached("estimate", table, "--json", "--daemon", daemon.address).stdout) == local
    with daemon.http("/v1/estimate", {"uri": "s3://lake/t"}) as response:
        assert json.load(response) == local
    with daemon.http("/v1/estimate", {"uri": "s3://lake/t", "where": "id = 1"}) as response:
        assert response.status == 400

    text = cached("estimate", table, "--set=index=partitioned").stdout.decode()
    assert text.startswith("1,500 rows in 3 files")
    assert "city=c2" in text


def test_estimate_of_plain_files(lake: Path) -> None:
    for n in range(4):
        pq.write_table(pa.table({"a": range(100 * n)}), lake / f"{n}.parquet")
    estimate = json.loads(cached("estimate", lake, "--json").stdout)
    assert (estimate["format"], estimate["rows"], estimate["exact"]) == ("parquet", 600, True)


def test_estimate_of_text_files(lake: Path) -> None:
    (lake / "a.csv").write_text('id,note\n1,"two\nlines"\n2,x\n')
    (lake / "b.csv.gz").write_bytes(gzip.compress(b"id,note\n" + b"3,y\n" * 1000))
    estimate = json.loads(cached("estimate", lake, "--json").stdout)
    assert (estimate["format"], estimate["rows"], estimate["exact"]) == ("csv", 1002, True)


def test_warm_and_evict_reach_merged_columns(lake: Path, daemon: Daemon) -> None:
    table = write(lake / "t")
    assert cached("warm", table, "--columns=id,fare", "--daemon", daemon.address).returncode == 0
    assert daemon.stats()["tiers"]["decoded"]["entries"] == 2 * 8
    assert cached("evict", table, "--columns=fare", "--daemon", daemon.address).returncode == 0
    assert daemon.stats()["tiers"]["decoded"]["entries"] == 8
