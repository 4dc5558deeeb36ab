"""Small tables with known rows, and ways to look at a daemon and its folder."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bench.harness.servers import Daemon
from tests.support import cached, eventually

MIB = 1 << 20
GROUP_ROWS = 16_384


def write_table(path: Path, groups: int = 4, seed: int = 0) -> pa.Table:
    """Write columns a, b and c, whose chunks take 128 KiB each, encoded or decoded."""
    random = np.random.default_rng(seed)
    table = pa.table({name: random.integers(0, 1 << 62, groups * GROUP_ROWS) for name in "abc"})
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path, row_group_size=GROUP_ROWS, use_dictionary=False, compression="none")
    return table


def await_writes(daemon: Daemon) -> None:
    eventually(lambda: daemon.stats()["disk"]["pending_writes"] == 0)


def kill(daemon: Daemon) -> None:
    daemon.process.kill()
    daemon.process.wait()


def entry_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("*/*.entry"))


def control(daemon: Daemon, *arguments: str) -> dict[str, Any]:
    """Return the reply to a command that must succeed."""
    done = cached(*arguments, "--json", "--daemon", daemon.address)
    assert done.returncode == 0, done.stderr.decode()
    reply: dict[str, Any] = json.loads(done.stdout)
    return reply


def stats_url(daemon: Daemon) -> str:
    """Return the address that a daemon started with --stats=127.0.0.1:0 has logged."""
    pattern = re.compile(r"stats=(http://\S+)\s")
    eventually(lambda: pattern.search(daemon.log.read_text()))
    return str(pattern.findall(daemon.log.read_text())[0])
