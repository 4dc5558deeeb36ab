"""The disk tier of a real daemon, through restarts, crashes and damage."""

import contextlib
import http.client
import os
import random
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pytest

from bench.harness import servers
from bench.harness.servers import Daemon, SlowStore
from tests.operations.tools import MIB, await_writes, control, entry_files, kill, write_table
from tests.support import StartDaemon, cached, eventually, http_scan

# `make test-crashes` raises this.
ROUNDS = int(os.environ.get("CRASH_ROUNDS", "6"))
SEED = int(os.environ.get("CRASH_SEED", "1"))


@pytest.mark.parametrize("name", ["t.parquet", "t.csv", "t.csv.gz"])
def test_what_was_warm_fetches_nothing_after_a_crash(
    name: str, lake: Path, store: SlowStore, start_daemon: StartDaemon, tmp_path: Path
) -> None:
    table, uri, flag = write_table(lake / "t.parquet"), f"s3://lake/{name}", f"--disk-dir={tmp_path / 'disk'}"
    if name != "t.parquet":
        with pa.output_stream(lake / name) as text:
            pyarrow.csv.write_csv(table, text)
    daemon = start_daemon(flag)
    assert http_scan(daemon, uri=uri).equals(table)
    await_writes(daemon)
    kill(daemon)

    store.reset()
    daemon = start_daemon(flag)
    assert http_scan(daemon, uri=uri).equals(table)
    assert http_scan(daemon, uri=uri, columns=["b"], where="a < 0").num_rows == 0
    assert store.counts()["gets"] == 0
    assert daemon.stats()["reads"]["disk_hits"] > 0


def test_an_overwrite_while_stopped_is_noticed(lake: Path, start_daemon: StartDaemon, tmp_path: Path) -> None:
    flag = f"--disk-dir={tmp_path / 'disk'}"
    write_table(lake / "t.parquet")
    daemon = start_daemon(flag)
    control(daemon, "warm", "s3://lake/t.parquet")
    kill(daemon)
    table = write_table(lake / "t.parquet", seed=1)
    daemon = start_daemon(flag)
    eventually(lambda: not daemon.stats()["disk"]["loading"])
    assert http_scan(daemon, uri="s3://lake/t.parquet").equals(table)
    reads = daemon.stats()["reads"]
    assert reads["miss_reasons"]["changed"] == reads["misses"] > 0


def test_one_daemon_to_a_folder(lake: Path, start_daemon: StartDaemon, tmp_path: Path) -> None:
    start_daemon(f"--disk-dir={tmp_path}").stats()
    second = cached("serve", "--root", lake, "--stats=off", "--socket", tmp_path / "s", "--disk-dir", tmp_path)
    assert (second.returncode, b"another daemon" in second.stderr) == (1, True)


def damage(path: Path, chance: random.Random) -> None:
    how, where = chance.choice(["truncate", "zero", "flip", "delete"]), chance.random()
    with contextlib.suppress(FileNotFoundError), path.open("r+b") as file:  # the daemon may have evicted it
        data = file.read()
        at = file.seek(int(where * len(data)))
        if how == "truncate":
            file.truncate()
        elif how == "zero":
            file.seek(0)
            file.write(bytes(len(data)))
        elif how == "flip" and data:
            file.write(bytes([data[at] ^ 1 << at % 8]))
        else:
            path.unlink()


def test_each_damaged_file_is_a_counted_miss(lake: Path, start_daemon: StartDaemon, tmp_path: Path) -> None:
    table, folder = write_table(lake / "t.parquet"), tmp_path / "disk"
    first = start_daemon(f"--disk-dir={folder}")
    control(first, "warm", "s3://lake/t.parquet")
    kill(first)
    daemon = start_daemon(f"--disk-dir={folder}")
    eventually(lambda: not daemon.stats()["disk"]["loading"])
    chance, files = random.Random(SEED), entry_files(folder)
    for path in files:
        damage(path, chance)
    assert http_scan(daemon, uri="s3://lake/t.parquet").equals(table)
    stats = daemon.stats()
    assert stats["disk"]["damaged"] == stats["reads"]["miss_reasons"]["disk_fault"] == len(files) == 15


def occupied(folder: Path) -> int:
    return sum(path.lstat().st_blocks * 512 for path in [folder, *folder.rglob("*")])


def test_crashes_and_damage_never_give_a_wrong_row(lake: Path, store: SlowStore, tmp_path: Path) -> None:
    """The tables are twice the size of the disk tier, so fills and evictions never stop."""
    chance, folder, limit = random.Random(SEED), tmp_path / "disk", 6 * MIB
    tables = {f"t{n}.parquet": write_table(lake / f"t{n}.parquet", seed=n) for n in range(7)}
    tables["t.csv"] = tables["t0.parquet"]
    pyarrow.csv.write_csv(tables["t.csv"], lake / "t.csv")
    flags = ["--memory=4MiB", f"--disk-dir={folder}", f"--disk={limit}"]
    seen = dict.fromkeys(["scans", "disk hits", "damaged", "evictions"], 0)

    def scan_until_killed(daemon: Daemon, killed: threading.Event, seed: float) -> None:
        picks = random.Random(seed)
        while not killed.is_set():
            name, columns = picks.choice(sorted(tables)), picks.sample("abc", picks.randint(1, 3))
            try:
                rows = http_scan(daemon, uri=f"s3://lake/{name}", columns=columns)
            except (OSError, http.client.HTTPException, pa.ArrowException):
                if killed.is_set():
                    return
                raise
            assert rows.equals(tables[name].select(columns))
            seen["scans"] += 1

    def damage_some() -> None:
        files = entry_files(folder)
        for path in chance.sample(files, min(len(files), 3)):
            damage(path, chance)

    for _ in range(ROUNDS):
        killed = threading.Event()
        with servers.daemon(["s3://lake"], flags, store.env) as daemon, ThreadPoolExecutor() as pool:
            try:
                eventually(lambda: "msg=serving" in daemon.log.read_text())
                stats = daemon.stats()
                readers = [pool.submit(scan_until_killed, daemon, killed, chance.random()) for _ in range(3)]
                while stats["scans"]["started"] < 12 and not any(reader.done() for reader in readers):
                    time.sleep(0.02)
                    stats = daemon.stats()
                damage_some()
                time.sleep(chance.uniform(0, 0.15))
                stats = daemon.stats()
            finally:
                killed.set()
                kill(daemon)
            for reader in readers:
                reader.result()
        assert stats["scans"]["failed"] == 0
        assert occupied(folder) <= limit
        seen["disk hits"] += stats["reads"]["disk_hits"]
        seen["damaged"] += stats["disk"]["damaged"]
        seen["evictions"] += stats["tiers"]["disk"]["evictions"]
        damage_some()
    print(seen)
    assert all(seen.values()), seen


def test_health_follows_the_disk_and_the_store(
    lake: Path, store: SlowStore, start_daemon: StartDaemon, tmp_path: Path
) -> None:
    table, folder = write_table(lake / "t.parquet"), tmp_path / "disk"
    daemon = start_daemon(f"--disk-dir={folder}")

    def health() -> tuple[int, bool, bool]:
        with daemon.http("/healthz") as response:
            text = response.read()
        return response.status, b"disk_failing" in text, b"store_failing" in text

    assert health() == (200, False, False)
    shutil.rmtree(folder)
    folder.write_text("in the way")
    assert http_scan(daemon, uri="s3://lake/t.parquet", columns=["a"]).equals(table.select(["a"]))
    store.set_fault("throttle")
    with daemon.http("/v1/scan", {"uri": "s3://lake/t.parquet"}) as response:
        assert response.status == 502
    eventually(lambda: health() == (503, True, True))

    folder.unlink()
    store.set_fault("none")
    eventually(lambda: "failure" not in daemon.stats()["disk"])
    assert http_scan(daemon, uri="s3://lake/t.parquet").equals(table)
    assert health() == (200, False, False)
    eventually(lambda: len(entry_files(folder)) >= 12)
