"""Workers share one copy. `make bench ONLY=sharing` measures this at full size, with the interpreters counted too."""

import subprocess
import sys

import pytest

from bench.harness.processes import TOOL
from bench.harness.usage import proportional_data_bytes
from bench.suites.sharing import memory_as_workers_join
from tests.python_client.conftest import Served

ROWS = 500_000
DECODED_BYTES = 160 * ROWS


@pytest.mark.skipif(sys.platform != "linux", reason="shared memory needs Linux")
def test_seven_more_workers_add_no_copy(served: Served) -> None:
    path = served.folder / "lineitem.parquet"
    subprocess.run([TOOL, "generate", path, f"--rows={ROWS}"], check=True)
    steps = memory_as_workers_join(served.daemon, str(path), ROWS, proportional_data_bytes)
    first, *others = (after - before for before, after in steps)
    assert first > DECODED_BYTES
    assert sum(others) < 0.2 * DECODED_BYTES
