"""Statistics, metrics and logs, against the store's own counts."""

import base64
import http.client
import json
import re
from pathlib import Path

from bench.harness import servers
from bench.harness.servers import Daemon, SlowStore
from tests.operations.tools import MIB, stats_url, write_table
from tests.support import StartDaemon, cached, http_scan

TABLE = "s3://lake/t.parquet"


def metrics(daemon: Daemon) -> dict[str, float]:
    with daemon.http("/metrics") as response:
        assert response.getheader("Content-Type", "").startswith("text/plain")
        lines = [line.rpartition(" ") for line in response.read().decode().splitlines() if not line.startswith("#")]
    return {series: float(value) for series, _, value in lines}


def test_store_traffic_equals_the_stores_own_count(lake: Path, store: SlowStore, daemon: Daemon) -> None:
    write_table(lake / "t.parquet")
    for n in range(3):
        write_table(lake / "folder" / f"{n}.parquet", seed=n)
    store.set_fault("throttle", every=4)
    for uri in [TABLE, "s3://lake/folder", TABLE, "s3://lake/folder/"]:
        http_scan(daemon, uri=uri, columns=["a", "c"])
    http_scan(daemon, uri=TABLE, options={"reader": "stock"})
    assert cached("scan", "s3://lake/missing.parquet", "--daemon", daemon.address).returncode == 1

    counts, stats, series = store.counts(), daemon.stats(), metrics(daemon)
    assert {name: stats["store"][name] for name in counts} == counts
    assert stats["store"]["retries"] > 0
    assert [table["name"] for table in stats["tables"]] == ["(other)", "s3://lake/folder", TABLE]
    assert sum(table["store_requests"] for table in stats["tables"]) == counts["requests"]
    assert sum(table["store_bytes"] for table in stats["tables"]) == counts["bytes"]
    assert series['cached_store_requests_total{kind="get"}'] == counts["gets"]
    assert series["cached_store_bytes_total"] == counts["bytes"]
    assert series['cached_scan_errors_total{code="not_found"}'] == 1
    assert series["cached_scan_duration_seconds_count"] == stats["scans"]["started"] == 6


def test_a_plans_traffic_counts_under_its_table(lake: Path, store: SlowStore, daemon: Daemon) -> None:
    for n in range(40):  # more than the schema is taken from
        write_table(lake / "t" / f"{n}.parquet", groups=1)
    assert cached("plan", "s3://lake/t", "--daemon", daemon.address).returncode == 0
    counts, (table,) = store.counts(), daemon.stats()["tables"]
    assert (table["store_requests"], table["store_bytes"]) == (counts["requests"], counts["bytes"])


def test_figures_by_column_and_by_scan(lake: Path, store: SlowStore, daemon: Daemon) -> None:
    write_table(lake / "t.parquet")
    cold = cached("scan", TABLE, "--columns=a,b", "--stats", "-o", "arrow", "--daemon", daemon.address).stderr.decode()
    assert "0 hit (0 from disk), 9 missed (9 never seen); 8 Parquet chunks decoded" in cold  # with the file's tail
    assert f"store   {store.counts()['requests']} requests" in cold
    http_scan(daemon, uri=TABLE, columns=["b"])

    (table,) = daemon.stats()["tables"]
    _, a, b = table["columns"]
    assert [(c["name"], c["hits"], c["misses"]) for c in (a, b)] == [("a", 0, 4), ("b", 4, 4)]
    for size in b["saved_bytes"], b["resident_bytes"]["encoded"], b["resident_bytes"]["decoded"]:
        assert MIB / 2 <= size < 0.55 * MIB
    assert metrics(daemon)[f'cached_table_saved_bytes_total{{table="{TABLE}"}}'] == b["saved_bytes"]
    shown = cached("stats", "--daemon", daemon.address).stdout.decode()
    assert re.search(r"^b .* 4 +512 KiB +4 \(4 never seen\)$", shown, re.MULTILINE), shown


def test_splits_count_under_their_table(lake: Path, daemon: Daemon) -> None:
    write_table(lake / "t.parquet")
    with daemon.http("/v1/plan", {"uri": TABLE, "partitions": 2}) as response:
        for split in json.load(response)["splits"]:
            http_scan(daemon, ticket=split["ticket"])
    assert [table["name"] for table in daemon.stats()["tables"]] == [TABLE]


def test_no_secret_is_logged_or_shown(lake: Path, store: SlowStore, tmp_path: Path) -> None:
    write_table(lake / "t.parquet")
    (lake / "bad.parquet").write_bytes(b"PAR1 not really PAR1")
    (tmp_path / "token").write_text("hunter2-token")
    flags = ["--log-level=debug", "--log-format=json", f"--token-file={tmp_path / 'token'}", f"--disk-dir={tmp_path}"]
    with servers.daemon([f"{store.url}/lake"], flags) as daemon:
        for command, name in [("scan", "t"), ("scan", "bad"), ("scan", "missing"), ("pin", "t"), ("evict", "t")]:
            cached(command, f"{store.url}/lake/{name}.parquet?signature=hunter2", "--daemon", daemon.address)
        cached("scan", f"{store.url}/lake/t.parquet", "--where=a = 'hunter2'", "--daemon", daemon.address)
        shown, log = json.dumps([daemon.stats(), metrics(daemon)]), daemon.log.read_text()
    assert {"serving", "scanned", "a scan failed", "pinned"} <= {json.loads(line)["msg"] for line in log.splitlines()}
    assert "hunter2" not in log + shown
    assert not any(b"hunter2" in path.read_bytes() for path in (tmp_path / "cached-v1").iterdir())


def test_what_the_stats_address_serves(start_daemon: StartDaemon, daemon: Daemon, tmp_path: Path) -> None:
    (tmp_path / "token").write_text("secret")
    guarded = start_daemon("--stats=127.0.0.1:0", "--pprof", f"--token-file={tmp_path / 'token'}")

    def status(method: str, path: str, authorization: str = "") -> int:
        connection = http.client.HTTPConnection(stats_url(guarded).removeprefix("http://"))
        connection.request(method, path, headers={"Authorization": authorization})
        code = connection.getresponse().status
        connection.close()
        return code

    password, wrong = (f"Basic {base64.b64encode(pair).decode()}" for pair in (b"any:secret", b"secret:wrong"))
    for path in ["/", "/metrics", "/dashboard/map", "/debug/pprof/heap"]:
        assert [status("GET", path, given) for given in ("", wrong, password, "Bearer secret")] == [401, 401, 200, 200]
    assert status("GET", "/healthz") == 200
    assert [status("POST", "/v1/evict", given) for given in (password, "Bearer secret")] == [401, 405]
    with daemon.http("/debug/pprof/heap") as response:
        assert response.status == 404
