"""The plan's rules, through a daemon, on files that pyarrow and DuckDB write."""

import datetime

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tests.support import assert_same_rows, cached, http_scan, scan


def test_requests_with_different_conversions_never_see_each_others_values(lake, daemon):
    # Day -719164 is 0001-01-01 in the Julian calendar.
    days = pa.array([-719164, 0], pa.int32()).cast(pa.date32())
    noon = pa.array([datetime.datetime(2020, 1, 1, 12)] * 2)
    pq.write_table(pa.table({"day": days, "at": noon}), lake / "a.parquet", use_deprecated_int96_timestamps=True)
    cases = [
        ({"conversion": "none"}, -719164, "us"),
        ({"conversion": "hive"}, -719162, "us"),
        ({"conversion": "spark", "int96_unit": "ns"}, -719164, "ns"),
        ({"conversion": "spark", "assume_legacy": "true"}, -719162, "us"),
    ]
    for options, first_day, unit in cases * 2:
        table = http_scan(daemon, uri="s3://lake/a.parquet", options=options)
        assert table["day"].cast(pa.int32()).to_pylist() == [first_day, 0]
        assert table["at"].chunk(0).equals(noon.cast(pa.timestamp(unit)))


def test_a_bloom_filter_from_duckdb_saves_the_fetch(lake, store, daemon):
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        rows = connection.sql("SELECT hash(range) % 1000 * 2 AS even, hash(range) AS other FROM range(400000)")
        rows.write_parquet(str(lake / "a.parquet"))
    assert b"bloom filter" in cached("plan", lake / "a.parquet", "--where=even IN (501, 503)").stdout
    assert http_scan(daemon, uri="s3://lake/a.parquet", where="even IN (501, 503)").num_rows == 0
    assert store.counts()["bytes"] < 100_000
    want = pq.read_table(lake / "a.parquet", filters=[("even", "=", 502)])
    assert want.num_rows > 0
    assert_same_rows(http_scan(daemon, uri="s3://lake/a.parquet", where="even = 502"), want)


def test_pages_that_cannot_match_are_not_decoded(lake):
    path, rows = lake / "a.parquet", 100_000
    table = pa.table({"n": np.arange(rows), "twice": 2 * np.arange(rows)})
    options = {"compression": "none", "use_dictionary": False, "data_page_size": 4096}
    pq.write_table(table, path, write_page_index=True, write_page_checksum=True, **options)
    # Spoil a page near the end of the second column: only its checksum can tell.
    chunk = pq.read_metadata(path).row_group(0).column(1)
    content = bytearray(path.read_bytes())
    content[chunk.data_page_offset + chunk.total_compressed_size - 8] ^= 1
    path.write_bytes(content)

    assert scan(path, "--where=n BETWEEN 5000 AND 5002")["twice"].to_pylist() == [10000, 10002, 10004]
    assert b"checksum" in cached("scan", path, "--output=arrow").stderr
