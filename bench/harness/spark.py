"""A Spark with the connector and s3a, from what `make test-spark` or `make bench` installs."""

import contextlib
import importlib
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from typing import Any
from unittest import mock

from bench.harness.processes import ROOT, STOP_SECONDS, isolated_environment

TOOLS = ROOT / ".tools" / "spark"
JAR = ROOT / "spark" / "target" / "cached-spark.jar"

# PySpark is too large to install for the type checker.
Session = Any
Frame = Any


def s3a_settings(endpoint: str) -> dict[str, str]:
    """Return Hadoop's settings for an S3 on loopback that checks no credentials."""
    return {
        "fs.s3a.endpoint": endpoint,
        "fs.s3a.endpoint.region": "us-east-1",
        "fs.s3a.path.style.access": "true",
        "fs.s3a.aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
        "fs.s3a.access.key": "cached",
        "fs.s3a.secret.key": "unused",
    }


@contextlib.contextmanager
def session(master: str, settings: Mapping[str, str]) -> Iterator[Session]:
    """Start Spark on loopback, and wait for its JVM to end afterwards. One process can do this once."""
    if not (JAR.exists() and TOOLS.exists()):
        raise RuntimeError(f"{JAR} or {TOOLS} is missing: run `make test-spark` or `make bench`")
    sys.path.append(str(TOOLS))
    environment = isolated_environment({"SPARK_HOME": str(TOOLS / "pyspark"), "SPARK_LOCAL_IP": "127.0.0.1"})
    environment["PYSPARK_PYTHON"] = sys.executable
    with tempfile.TemporaryDirectory(prefix="spark-") as scratch:
        defaults = {
            "spark.jars": str(JAR),
            "spark.driver.host": "127.0.0.1",
            "spark.log.level": "ERROR",
            "spark.local.dir": scratch,
            "spark.sql.warehouse.dir": scratch,
            "spark.sql.shuffle.partitions": "2",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
        }
        builder = importlib.import_module("pyspark.sql").SparkSession.builder
        with mock.patch.dict(os.environ, environment, clear=True):
            spark = builder.master(master).config(map=defaults | dict(settings)).getOrCreate()
        gateway = spark.sparkContext._gateway
        try:
            yield spark
        finally:
            spark.stop()
            gateway.shutdown()
            gateway.proc.stdin.close()
            gateway.proc.wait(STOP_SECONDS)
