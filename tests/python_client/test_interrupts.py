"""Ctrl-C at each point where Python can raise it: the scan ends, though the traceback is kept as in a shell."""

import itertools
import sys
from collections.abc import Callable

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import cached
from cached._bound import BoundTable
from tests.python_client.conftest import TRANSPORTS, Served
from tests.support import eventually

# Enough that the daemon cannot finish a scan into the socket's buffers.
GROUPS, GROUP_ROWS = 40, 100_000
# Enough to start a scan and take its first batches.
POINTS = 250


@pytest.fixture(scope="module")
def uri(served: Served) -> str:
    path = served.folder / "t.parquet"
    pq.write_table(pa.table({"n": pa.repeat(1, GROUPS * GROUP_ROWS)}), path, row_group_size=GROUP_ROWS)
    return str(path)


def interrupted(work: Callable[[], object], point: int) -> KeyboardInterrupt | None:
    """Python takes a signal as a function starts, and after a call."""
    passed = itertools.count()

    def watch(frame, event, _):
        if event not in ("call", "c_return"):
            return
        while frame:
            if frame.f_code.co_name in ("__del__", "remove", "_remove"):  # Finalizers swallow exceptions.
                return
            frame = frame.f_back
        if next(passed) == point:
            raise KeyboardInterrupt

    try:
        sys.setprofile(watch)
        work()
        sys.setprofile(None)  # Here too, as this call is itself a point.
    except KeyboardInterrupt as interrupt:
        return interrupt
    finally:
        sys.setprofile(None)
    return None


def reading(table: cached.Table) -> Callable[[], object]:
    return table.read


def streaming(table: cached.Table) -> Callable[[], object]:
    return table.stream


def feeding_an_engine(table: cached.Table) -> Callable[[], object]:
    bound = BoundTable(table)
    return lambda: list(bound.batches(["n"]))


# The finalizer of a half-made object may complain.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("transport", TRANSPORTS)
@pytest.mark.parametrize("prepare", [reading, streaming, feeding_an_engine])
def test_no_point_leaves_a_scan_running(served: Served, uri: str, transport: str, prepare) -> None:
    table = served.connect(transport).open(uri)
    work = prepare(table)
    for point in range(POINTS):
        held = table.read(limit=3)  # These rows keep their connection open.
        if (interrupt := interrupted(work, point)) is None:
            break
        try:
            eventually(lambda: served.daemon.stats()["scans"]["in_flight"] == 0)
        except AssertionError:
            raise AssertionError("the scan is still running") from interrupt
        assert held["n"].to_pylist() == [1, 1, 1]
    assert point > 20
