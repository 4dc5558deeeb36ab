"""A scan that dies part-way is an error in pyarrow's stream reader, never a short result."""

import http.client
import signal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bench.harness.servers import WAIT_SECONDS, Daemon
from tests.support import StartDaemon, cached, cached_piped, scan

GROUPS, GROUP_ROWS = 40, 100_000


def write_numbers(path: Path, first: int = 0) -> None:
    table = pa.table({"n": np.arange(first, first + GROUPS * GROUP_ROWS)})
    pq.write_table(table, path, row_group_size=GROUP_ROWS, compression="none", use_dictionary=False)


@pytest.fixture
def numbers(lake: Path) -> Path:
    """A file too large to fit in the buffers of pipes and sockets."""
    write_numbers(lake / "numbers.parquet")
    return lake / "numbers.parquet"


@pytest.fixture
def damaged(numbers: Path) -> Path:
    """The same, with its last row group's first page header overwritten."""
    offset = pq.read_metadata(numbers).row_group(GROUPS - 1).column(0).data_page_offset
    with numbers.open("r+b") as file:
        file.seek(offset)
        file.write(b"\xff" * 64)
    return numbers


def open_with_rows(source: object) -> pa.RecordBatchReader:
    """Open a stream and check that rows do arrive before it fails."""
    reader = pa.ipc.open_stream(source)
    assert reader.read_next_batch()["n"][0].as_py() == 0
    return reader


def assert_rest_fails(reader: pa.RecordBatchReader) -> None:
    with pytest.raises((pa.ArrowInvalid, OSError, http.client.IncompleteRead)):
        reader.read_all()


@pytest.mark.parametrize("through_daemon", [False, True])
def test_damage_through_the_command_line(through_daemon: bool, damaged: Path, daemon: Daemon) -> None:
    done = cached("scan", damaged, "--output=arrow", "--daemon", daemon.address if through_daemon else "")
    assert done.returncode == 1
    assert damaged.name in done.stderr.decode()
    assert_rest_fails(open_with_rows(done.stdout))


def test_damage_over_http(damaged: Path, daemon: Daemon) -> None:
    with daemon.http("/v1/scan", {"uri": str(damaged)}) as response:
        assert_rest_fails(open_with_rows(response))
    assert scan(damaged, "--where=n < 5", "--daemon", daemon.address)["n"].to_pylist() == [0, 1, 2, 3, 4]


def test_damage_saved_by_a_client_that_ignores_http_errors(damaged: Path, daemon: Daemon) -> None:
    with daemon.http("/v1/scan", {"uri": str(damaged)}) as response, pytest.raises(http.client.IncompleteRead) as cut:
        response.read()
    assert_rest_fails(open_with_rows(cut.value.partial))


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_daemon_ends_over_http(ending: signal.Signals, numbers: Path, daemon: Daemon) -> None:
    with daemon.http("/v1/scan", {"uri": str(numbers)}) as response:
        reader = open_with_rows(response)
        daemon.process.send_signal(ending)
        assert daemon.process.wait(WAIT_SECONDS) == (0 if ending == signal.SIGTERM else -ending)
        assert_rest_fails(reader)


def test_daemon_is_killed_under_the_command_line(numbers: Path, start_daemon: StartDaemon) -> None:
    daemon = start_daemon("--memory=16MiB")  # too little to have handed over the whole file
    with cached_piped("scan", numbers, "--output=arrow", "--daemon", daemon.address) as command:
        reader = open_with_rows(command.stdout)
        daemon.process.kill()
        assert_rest_fails(reader)
        assert command.wait(WAIT_SECONDS) == 1


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_command_line_is_ended(ending: signal.Signals, numbers: Path) -> None:
    with cached_piped("scan", numbers, "--output=arrow") as command:
        reader = open_with_rows(command.stdout)
        command.send_signal(ending)
        assert_rest_fails(reader)
        assert command.wait(WAIT_SECONDS) != 0


def test_overwrite_during_a_scan(numbers: Path, start_daemon: StartDaemon) -> None:
    daemon = start_daemon("--memory=16MiB")  # too little to have read the whole file ahead
    uri = f"s3://lake/{numbers.name}"
    with daemon.http("/v1/scan", {"uri": uri}) as response:
        reader = open_with_rows(response)
        write_numbers(numbers, first=7)
        assert_rest_fails(reader)
    assert scan(uri, "--limit=1", "--daemon", daemon.address)["n"].to_pylist() == [7]


@pytest.mark.parametrize("output", ["table", "csv", "jsonl", "arrow"])
def test_a_closed_pipe_is_no_failure(output: str, numbers: Path) -> None:
    with cached_piped("scan", numbers, "--output", output) as command:
        assert command.stdout
        assert command.stderr
        assert command.stdout.read(10)
        command.stdout.close()
        assert (command.stderr.read(), command.wait(WAIT_SECONDS)) == (b"", 0)
