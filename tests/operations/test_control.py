"""warm, pin, unpin and evict, judged by what the store is asked for."""

import socket
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bench.harness import servers
from bench.harness.servers import Daemon, SlowStore
from tests.operations.tools import MIB, control, entry_files, kill, write_table
from tests.support import StartDaemon, cached, eventually, http_scan

TABLE = "s3://lake/t.parquet"


def fetches(store: SlowStore, daemon: Daemon, uri: str, *columns: str) -> bool:
    """Scan, and say whether any data came from the store."""
    store.reset()
    http_scan(daemon, uri=uri, columns=list(columns or "abc"))
    return store.counts()["gets"] > 0


def test_warm_reads_the_chosen_columns(lake: Path, store: SlowStore, daemon: Daemon) -> None:
    table = write_table(lake / "t.parquet")
    estimate = control(daemon, "warm", TABLE, "--columns=A,b", "--dry-run")
    assert estimate["fits"]
    assert MIB <= estimate["estimated_bytes"] < 1.01 * MIB
    assert store.counts()["gets"] == 1
    assert control(daemon, "warm", TABLE, "--columns=A,b")["figures"]["rows"] == table.num_rows
    assert not fetches(store, daemon, TABLE, "a", "b")
    assert fetches(store, daemon, TABLE, "c")


def test_warm_warns_first_and_shows_progress(lake: Path, store: SlowStore, start_daemon: StartDaemon) -> None:
    write_table(lake / "t.parquet", groups=12)
    daemon = start_daemon("--memory=2MiB")
    store.set_fault("silence", every=9)  # a pause of a second, until the request is hedged
    done = cached("warm", TABLE, "--daemon", daemon.address)
    first, *later = done.stderr.decode().splitlines()
    assert first.startswith("note: about 4.5 MiB will not fit in the 1.5 MiB")
    assert later[0].startswith("[#")
    assert later[0].endswith("of about 196,608 rows")
    assert done.stdout.startswith(b"warmed 196,608 rows")


def test_pins_hold_until_unpinned(lake: Path, store: SlowStore, start_daemon: StartDaemon) -> None:
    write_table(lake / "t.parquet")
    write_table(lake / "large.parquet", groups=16)
    daemon = start_daemon("--memory=4MiB")
    control(daemon, "pin", TABLE, "--columns=a")
    control(daemon, "pin", TABLE, "--columns=b")
    assert daemon.stats()["pins"] == [{"uri": TABLE, "columns": ["a", "b"]}]
    for _ in range(3):
        control(daemon, "warm", "s3://lake/large.parquet")
    assert control(daemon, "evict", "s3://lake")["pinned_entries"] > 0
    assert not fetches(store, daemon, TABLE, "a", "b")

    refused = cached("pin", "s3://lake/large.parquet", "--columns=a", "--daemon", daemon.address)
    assert (refused.returncode, b"would starve scans" in refused.stderr) == (1, True)

    assert control(daemon, "unpin", TABLE, "--columns=b")["bytes"] >= MIB / 2
    control(daemon, "evict", TABLE)
    assert [fetches(store, daemon, TABLE, column) for column in "ab"] == [False, True]
    assert [control(daemon, "unpin", "s3://lake/")["pins"] for _ in range(2)] == [1, 0]
    assert daemon.stats()["memory"]["pinned_bytes"] == 0


def test_warm_judges_text_by_its_decoded_size(lake: Path, start_daemon: StartDaemon) -> None:
    (lake / "t.csv").write_text("n\n" + "".join(f"{n % 10}\n" for n in range(600_000)))
    estimate = control(start_daemon("--memory=4MiB"), "warm", "s3://lake/t.csv", "--dry-run")
    assert (estimate["fits"], estimate["estimated_bytes"]) == (False, 8 * 600_000)


def test_a_pin_that_outgrows_its_estimate_is_undone(lake: Path, start_daemon: StartDaemon) -> None:
    (lake / "t.csv").write_text("s\n" + "words\n" * 300_000)
    daemon = start_daemon("--memory=4MiB")
    assert control(daemon, "pin", "s3://lake/t.csv", "--dry-run")["fits"]
    refused = cached("pin", "s3://lake/t.csv", "--daemon", daemon.address)
    assert b"would starve scans" in refused.stderr
    stats = daemon.stats()
    assert (stats["pins"], stats["memory"]["pinned_bytes"]) == ([], 0)


def test_pins_survive_a_crash(lake: Path, store: SlowStore, start_daemon: StartDaemon, tmp_path: Path) -> None:
    write_table(lake / "t" / "0.parquet")
    flag = f"--disk-dir={tmp_path / 'disk'}"
    daemon = start_daemon(flag)
    control(daemon, "pin", "s3://lake/t", "--columns=b")
    before = daemon.stats()
    kill(daemon)

    store.reset()
    daemon = start_daemon(flag)
    assert daemon.stats()["pins"] == before["pins"] == [{"uri": "s3://lake/t", "columns": ["b"]}]
    eventually(lambda: daemon.stats()["memory"]["pinned_bytes"] >= MIB / 2)
    assert store.counts()["gets"] == 0
    write_table(lake / "t" / "1.parquet")
    http_scan(daemon, uri="s3://lake/t")
    assert MIB <= daemon.stats()["memory"]["pinned_bytes"] < 1.5 * MIB
    narrower = cached("unpin", "s3://lake/t/1.parquet", "--daemon", daemon.address)
    assert b"held by the pin of s3://lake/t" in narrower.stderr

    control(daemon, "unpin", "s3://lake/t")
    kill(daemon)
    assert start_daemon(flag).stats()["pins"] == []


def test_evict_spares_a_pin_that_has_not_been_reloaded(
    lake: Path, store: SlowStore, start_daemon: StartDaemon, tmp_path: Path
) -> None:
    write_table(lake / "t.parquet")
    flag = f"--disk-dir={tmp_path / 'disk'}"
    daemon = start_daemon(flag)
    control(daemon, "pin", TABLE, "--columns=b")
    control(daemon, "warm", TABLE, "--columns=a")
    eventually(lambda: daemon.stats()["disk"]["pending_writes"] == 0)
    kill(daemon)

    with socket.create_server(("127.0.0.1", 0)) as silent:
        unreachable = {**store.env, "AWS_ENDPOINT_URL": f"http://127.0.0.1:{silent.getsockname()[1]}"}
        with servers.daemon(["s3://lake"], [flag], unreachable) as daemon:
            before = len(entry_files(tmp_path / "disk"))
            control(daemon, "evict", TABLE)
            assert 0 < len(entry_files(tmp_path / "disk")) < before
    assert not fetches(store, start_daemon(flag), TABLE, "b")


def test_pins_survive_the_deletion_of_the_folder(lake: Path, start_daemon: StartDaemon, tmp_path: Path) -> None:
    write_table(lake / "t.parquet", groups=1)
    folder = tmp_path / "disk"
    daemon = start_daemon(f"--disk-dir={folder}")
    control(daemon, "pin", TABLE)
    for turn in ("saved", "restored"):
        folder.rename(tmp_path / turn)
        eventually((folder / "cached-v1" / "pins").exists)
        kill(daemon)
        daemon = start_daemon(f"--disk-dir={folder}")
        assert daemon.stats()["pins"] == [{"uri": TABLE}]


def test_evict_by_file_folder_glob_and_column(
    lake: Path, store: SlowStore, start_daemon: StartDaemon, tmp_path: Path
) -> None:
    names = ["t/0.parquet", "t/1.parquet", "t2/0.parquet"]
    daemon = start_daemon(f"--disk-dir={tmp_path / 'disk'}")
    for name in names:
        write_table(lake / name, groups=1)
        http_scan(daemon, uri=f"s3://lake/{name}")

    def refetched(*arguments: str) -> list[bool]:
        control(daemon, "evict", *arguments)
        return [fetches(store, daemon, f"s3://lake/{name}") for name in names]

    assert refetched("s3://lake/t/1.parquet") == [False, True, False]
    assert refetched("s3://lake/t") == [True, True, False]
    assert refetched("s3://lake/t*/0.parquet") == [True, False, True]
    control(daemon, "evict", "s3://lake/t2", "--columns=b")
    assert [fetches(store, daemon, "s3://lake/t2", column) for column in "ab"] == [False, True]
    control(daemon, "evict", "s3://lake")
    eventually(lambda: not entry_files(tmp_path / "disk"))


def test_reading_without_admitting(lake: Path, store: SlowStore, daemon: Daemon) -> None:
    table = write_table(lake / "t.parquet")
    assert http_scan(daemon, uri=TABLE, options={"admit": "false"}).equals(table)
    assert daemon.stats()["memory"]["used_bytes"] == 0
    assert fetches(store, daemon, TABLE)
    assert daemon.stats()["reads"]["miss_reasons"]["not_admitted"] >= 12
    store.reset()
    assert http_scan(daemon, uri=TABLE, options={"admit": "false"}).equals(table)
    assert store.counts()["gets"] == 0


@pytest.mark.parametrize("route", ["warm", "pin", "unpin", "evict"])
def test_bad_requests(route: str, lake: Path, daemon: Daemon) -> None:
    write_table(lake / "t.parquet", groups=1)
    cases: list[tuple[dict[str, object], int]] = [
        ({}, 400),
        ({"uri": TABLE, "limit": 1}, 400),
        ({"uri": "s3://lake-private/t.parquet"}, 403),
        ({"uri": TABLE, "where": "a > 0"}, 200 if route == "warm" else 400),
    ]
    if route in ("warm", "pin"):
        cases += [
            ({"uri": "s3://lake/missing.parquet"}, 404),
            ({"uri": TABLE, "columns": ["z"]}, 400),
            ({"uri": TABLE, "options": {"reader": "stock"}}, 400),
        ]
    for body, status in cases:
        with daemon.http(f"/v1/{route}", body) as response:
            assert response.status == status, response.read()
    assert daemon.stats()["pins"] == []


def test_a_pin_of_text_holds_only_its_columns(lake: Path, store: SlowStore, start_daemon: StartDaemon) -> None:
    (lake / "t").mkdir()
    for name in range(10):
        (lake / "t" / f"{name}.csv").write_text("a,b\n" + "".join(f"{n},{'x' * 500}\n" for n in range(4000)))
    daemon = start_daemon("--memory=32MiB")
    control(daemon, "pin", "s3://lake/t", "--columns=a")
    assert daemon.stats()["memory"]["pinned_bytes"] < 2 * MIB
    control(daemon, "evict", "s3://lake")
    assert not fetches(store, daemon, "s3://lake/t", "a")


def test_unpin_prefers_the_exact_name(lake: Path, daemon: Daemon) -> None:
    pq.write_table(pa.table({"A": [1], "a": [2], "b": [3]}), lake / "t.parquet")
    control(daemon, "pin", TABLE)
    control(daemon, "unpin", TABLE, "--columns=A,B")
    assert daemon.stats()["pins"] == [{"uri": TABLE, "columns": ["a"]}]
    assert cached("unpin", TABLE, "--columns=z", "--daemon", daemon.address).stdout == b"no pin matches\n"
