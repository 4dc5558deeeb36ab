"""One Spark, with two executor processes; and for each test, two daemons on one store."""

from collections.abc import Iterator

import pytest

from bench.harness.ports import free_addresses
from bench.harness.spark import Session, session
from tests.spark.support import PATIENCE_SECONDS, Cluster
from tests.support import StartDaemon, eventually


@pytest.fixture(scope="session")
def spark() -> Iterator[Session]:
    # The reference reader tests every row itself.
    settings = {"spark.sql.session.timeZone": "UTC", "spark.sql.parquet.filterPushdown": "false"}
    settings["spark.executor.heartbeatInterval"] = "200ms"
    with session("local-cluster[2,1,1024]", settings) as started:
        eventually(lambda: started.sparkContext._jsc.sc().getExecutorIds().size() == 2, PATIENCE_SECONDS)
        yield started


@pytest.fixture
def cluster(spark: Session, start_daemon: StartDaemon) -> Cluster:
    first, second = free_addresses(2)
    daemons = [start_daemon(f"--http={first}"), start_daemon(f"--http={second}")]
    for daemon in daemons:
        daemon.stats()
    # Two names for loopback, so that a task's preferred host tells the daemons apart.
    return Cluster(spark, daemons, [f"http://{first}", f"http://{second.replace('127.0.0.1', 'localhost')}"])
