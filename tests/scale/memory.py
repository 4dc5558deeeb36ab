"""The daemon stays near a budget that is a quarter of the decoded table, whatever its clients do."""

import contextlib
import os
import subprocess
import sys
import time

import pytest

from bench.harness import servers
from bench.harness.ports import free_addresses
from bench.harness.processes import ROOT, TOOL, isolated_environment, running
from bench.harness.usage import peak_footprint
from tests.support import cached_piped

MIB = 1 << 20
ROWS, BUDGET = 6_000_000, 256 * MIB
URI = "s3://lake/lineitem.parquet"

# Each keeps what it was given until it is killed.
SHARED_CLIENT = """
import sys, cached
table = cached.connect(sys.argv[1]).open(sys.argv[2]).read()
print(table.num_rows, flush=True)
sys.stdin.read()
"""
HTTP_CLIENT = """
import json, sys, urllib.request, pyarrow
body = json.dumps({"uri": sys.argv[2]}).encode()
request = urllib.request.Request(sys.argv[1] + "/v1/scan", body, {"Content-Type": "application/json"})
direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
print(sum(batch.num_rows for batch in pyarrow.ipc.open_stream(direct.open(request))), flush=True)
sys.stdin.read()
"""


@pytest.fixture(scope="module")
def benchmark_store(tmp_path_factory):
    lake = tmp_path_factory.mktemp("buckets") / "lake"
    lake.mkdir()
    subprocess.run([TOOL, "generate", lake / "lineitem.parquet", f"--rows={ROWS}"], check=True)
    with servers.slow_store(lake.parent) as store:
        yield store


@pytest.mark.parametrize("transport", ["shared memory", "HTTP"])
def test_six_scans_finish_beside_a_stalled_client(transport, benchmark_store):
    (port,) = free_addresses(1)
    with servers.daemon(["s3://lake"], [f"--memory={BUDGET}", f"--http={port}"], benchmark_store.env) as daemon:
        pid = daemon.process.pid
        script, address = (HTTP_CLIENT, f"http://{port}") if transport == "HTTP" else (SHARED_CLIENT, daemon.address)
        with peak_footprint(pid) as peak, contextlib.ExitStack() as clients:
            stalled = clients.enter_context(cached_piped("scan", URI, "--output=arrow", "--daemon", address))
            assert stalled.stdout.read(1)
            command = [sys.executable, "-c", script, address, URI]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            env = isolated_environment({"PYTHONPATH": str(ROOT / "python")})
            scans = [clients.enter_context(running(command, env=env, **pipes)) for _ in range(6)]
            assert [int(scan.stdout.readline()) for scan in scans] == [ROWS] * 6
            assert daemon.stats()["scans"]["in_flight"] == 1
            for client in (stalled, *scans):
                client.kill()
        print(f"{transport}: peak {peak() // MIB} MiB; {len(os.listdir(f'/proc/{pid}/fd'))} descriptors left")
        assert peak() < 1.25 * BUDGET + 128 * MIB

        deadline = time.monotonic() + servers.WAIT_SECONDS
        while (memory := daemon.stats()["memory"])["lent_bytes"] or memory["working_bytes"]:
            assert time.monotonic() < deadline, memory
            time.sleep(0.05)
