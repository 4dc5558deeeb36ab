"""The S3 endpoint and scans use one cache."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
import pytest

from bench.harness import s3, servers
from tests.support import assert_same_rows, http_scan

COLUMNS = ["c1", "c3"]


@pytest.fixture
def endpoint(store: servers.SlowStore, monkeypatch: pytest.MonkeyPatch) -> Iterator[s3.Endpoint]:
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with s3.endpoint(["s3://lake"], store.env) as started:
        yield started


def through_s3(endpoint: s3.Endpoint) -> pa.Table:
    files = pyarrow.fs.S3FileSystem(endpoint_override=endpoint.url, anonymous=True, region="us-east-1")
    with pq.ParquetFile("lake/t.parquet", filesystem=files, pre_buffer=False) as file:
        return file.read(COLUMNS)


def by_scan(endpoint: s3.Endpoint) -> pa.Table:
    return http_scan(endpoint.daemon, uri="s3://lake/t.parquet", columns=COLUMNS)


@pytest.mark.parametrize("s3_first", [True, False])
@pytest.mark.parametrize("footer_bytes", [0, 200_000])
def test_what_one_door_read_the_other_has(
    lake: Path, store: servers.SlowStore, endpoint: s3.Endpoint, s3_first: bool, footer_bytes: int
) -> None:
    random = np.random.default_rng(1)
    table = pa.table({f"c{n}": random.random(100_000) for n in range(4)}, metadata={"padding": "x" * footer_bytes})
    pq.write_table(table, lake / "t.parquet", row_group_size=20_000)
    first, second = (through_s3, by_scan) if s3_first else (by_scan, through_s3)

    assert_same_rows(first(endpoint), table.select(COLUMNS))
    assert store.counts()["bytes"] < 0.6 * (lake / "t.parquet").stat().st_size + 2 * footer_bytes
    store.reset()
    assert_same_rows(second(endpoint), table.select(COLUMNS))
    assert store.counts()["gets"] == 0

    stats = endpoint.daemon.stats()
    assert (stats["s3"]["read_ahead_used_bytes"] > 0) == s3_first
    assert stats["s3"]["read_ahead_wasted_bytes"] == 0
    assert {column["name"] for entry in stats["tables"] for column in entry["columns"]} >= set(COLUMNS)
