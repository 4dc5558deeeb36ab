"""Five S3 clients behind one interface. Names are keys in the bucket `lake`."""

import contextlib
import io
import json
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Protocol

import boto3
import botocore.config
import botocore.exceptions
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pyarrow.fs
import pyarrow.parquet as pq
import pytest

from bench.harness import httpfs, tools
from bench.harness.processes import isolated_environment
from bench.harness.servers import WAIT_SECONDS

KEY_ID = "cached"
Rows = list[tuple[Any, ...]]


@dataclass(frozen=True)
class Door:
    url: str
    secret: str


class Client(Protocol):
    # What it raises for a missing key, and what that says.
    missing: tuple[type[Exception], str]

    def rows(self, name: str) -> Rows:
        """Read the columns id and text of a file or a glob."""

    def partitioned(self, folder: str) -> Rows:
        """Read id, text and the partition column day."""

    def keys(self, folder: str) -> list[str]: ...

    def content(self, key: str) -> bytes: ...


def rows_of(table: pa.Table, *more: str) -> Rows:
    return [tuple(row.values()) for row in table.select(["id", "text", *more]).to_pylist()]


class DuckDB:
    missing: tuple[type[Exception], str] = httpfs.QueryFailed, "404"

    def __init__(self, engine: httpfs.DuckDB, door: Door) -> None:
        engine.connect(door.url, door.secret)
        self._engine = engine

    def _query(self, sql: str) -> Rows:
        answer = self._engine.query(sql).answer
        assert isinstance(answer, list)
        return [tuple(row) for row in answer]

    def rows(self, name: str) -> Rows:
        return self._query(f"SELECT id, text FROM read_parquet('s3://lake/{name}')")

    def partitioned(self, folder: str) -> Rows:
        return self._query(f"SELECT id, text, day FROM read_parquet('s3://lake/{folder}/**/*.parquet')")

    def keys(self, folder: str) -> list[str]:
        return [uri.removeprefix("s3://lake/") for (uri,) in self._query(f"FROM glob('s3://lake/{folder}/**')")]

    def content(self, key: str) -> bytes:
        found = self._query(f"SELECT hex(content) FROM read_blob('s3://lake/{key}')")
        return bytes.fromhex(found[0][0])


class Polars:
    missing: tuple[type[Exception], str] = OSError, "404|not found"

    def __init__(self, door: Door) -> None:
        self._options = {
            "aws_endpoint_url": door.url,
            "aws_access_key_id": KEY_ID,
            "aws_secret_access_key": door.secret,
            "aws_region": "us-east-1",
            "aws_allow_http": "true",
        }

    def _scan(self, name: str) -> pl.LazyFrame:
        return pl.scan_parquet(f"s3://lake/{name}", storage_options=self._options, credential_provider=None)

    def rows(self, name: str) -> Rows:
        return self._scan(name).select("id", "text").collect().rows()

    def partitioned(self, folder: str) -> Rows:
        return self._scan(f"{folder}/").select("id", "text", "day").collect().rows()

    def _lines(self, name: str) -> pl.LazyFrame:
        return pl.scan_lines(
            f"s3://lake/{name}", storage_options=self._options, credential_provider=None, include_file_paths="uri"
        )

    def keys(self, folder: str) -> list[str]:
        """Polars lists only in order to read, so each of these objects must hold a line."""
        uris = self._lines(f"{folder}/**/*").select("uri").collect().to_series()
        return [uri.removeprefix("s3://lake/") for uri in uris]

    def content(self, key: str) -> bytes:
        return "".join(f"{line}\n" for line in self._lines(key).collect().to_series()).encode()


class PyArrow:
    missing: tuple[type[Exception], str] = FileNotFoundError, "missing"

    def __init__(self, door: Door) -> None:
        self._files = pyarrow.fs.S3FileSystem(
            endpoint_override=door.url, access_key=KEY_ID, secret_key=door.secret, region="us-east-1"
        )

    def rows(self, name: str) -> Rows:
        paths = [f"lake/{key}" for key in _expand(name, self.keys)]
        return rows_of(
            pq.read_table(paths if "*" in name else paths[0], filesystem=self._files, columns=["id", "text"])
        )

    def partitioned(self, folder: str) -> Rows:
        dataset = pyarrow.dataset.dataset(f"lake/{folder}", filesystem=self._files, partitioning="hive")
        return rows_of(dataset.to_table(), "day")

    def keys(self, folder: str) -> list[str]:
        found = self._files.get_file_info(pyarrow.fs.FileSelector(f"lake/{folder}", recursive=True))
        return [info.path.removeprefix("lake/") for info in found if info.is_file]

    def content(self, key: str) -> bytes:
        with self._files.open_input_stream(f"lake/{key}") as stream:
            return bytes(stream.read())


def _expand(name: str, keys: Callable[[str], list[str]]) -> list[str]:
    return [key for key in keys(name.partition("/")[0]) if fnmatchcase(key, name)] if "*" in name else [name]


def _partitioned(client: Client, folder: str) -> Rows:
    days = {key: int(key.split("day=")[1].split("/")[0]) for key in client.keys(folder)}
    return [(*row, day) for key, day in days.items() for row in client.rows(key)]


def boto3_client(door: Door, attempts: int = 1) -> Any:
    config = botocore.config.Config(
        signature_version="s3v4",
        s3={"addressing_style": "path"},
        retries={"total_max_attempts": attempts},
        request_checksum_calculation="when_required",
    )
    return boto3.Session(KEY_ID, door.secret, region_name="us-east-1").client(
        "s3", endpoint_url=door.url, config=config
    )


class Boto3:
    missing: tuple[type[Exception], str] = botocore.exceptions.ClientError, "404"

    def __init__(self, door: Door) -> None:
        self._s3 = boto3_client(door)

    def rows(self, name: str) -> Rows:
        files = [pa.BufferReader(self.content(key)) for key in _expand(name, self.keys)]
        return [row for file in files for row in rows_of(pq.read_table(file))]

    def partitioned(self, folder: str) -> Rows:
        return _partitioned(self, folder)

    def keys(self, folder: str) -> list[str]:
        pagers = map(self._s3.get_paginator, ("list_objects", "list_objects_v2"))
        first, second = (list(p.paginate(Bucket="lake", Prefix=f"{folder}/").search("Contents[].Key")) for p in pagers)
        assert first == second
        return first

    def content(self, key: str) -> bytes:
        into = io.BytesIO()
        self._s3.download_fileobj("lake", key, into)
        return into.getvalue()


class RcloneFailed(Exception):
    """rclone ended with an error."""


class Rclone:
    missing: tuple[type[Exception], str] = RcloneFailed, "not found|doesn't exist"

    def __init__(self, door: Door) -> None:
        settings = {
            "TYPE": "s3",
            "PROVIDER": "Other",
            "ENDPOINT": door.url,
            "ACCESS_KEY_ID": KEY_ID,
            "SECRET_ACCESS_KEY": door.secret,
        }
        self._env = isolated_environment({f"RCLONE_CONFIG_DOOR_{name}": value for name, value in settings.items()})

    def run(self, *arguments: str) -> bytes:
        command = [str(tools.RCLONE), "--config=", "--retries=1", *arguments]
        done = subprocess.run(command, capture_output=True, env=self._env, timeout=WAIT_SECONDS)
        if done.returncode:
            raise RcloneFailed(done.stderr.decode())
        return done.stdout

    def rows(self, name: str) -> Rows:
        """Copy, which makes rclone check each file against its ETag."""
        folder, _, pattern = name.rpartition("/")
        source = [f"door:lake/{folder}", f"--include={pattern}"] if "*" in name else [f"door:lake/{name}"]
        with tempfile.TemporaryDirectory() as copies:
            self.run("copy", *source, copies)
            files = [pa.BufferReader(path.read_bytes()) for path in Path(copies).iterdir()]
        if not files:
            raise RcloneFailed(f"{name} not found")  # to rclone it is an empty folder
        return [row for file in files for row in rows_of(pq.read_table(file))]

    def partitioned(self, folder: str) -> Rows:
        return _partitioned(self, folder)

    def keys(self, folder: str) -> list[str]:
        found = self.run(
            "lsjson", "--recursive", "--files-only", "--no-modtime", "--no-mimetype", f"door:lake/{folder}"
        )
        return [f"{folder}/{entry['Path']}" for entry in json.loads(found)]

    def content(self, key: str) -> bytes:
        return self.run("cat", f"door:lake/{key}")


NAMES = ("boto3", "duckdb", "polars", "pyarrow", "rclone")


def require(tool: Path) -> None:
    if not tool.exists():
        pytest.skip(f"{tool} is absent: {tools.HOW_TO_INSTALL}")


@contextlib.contextmanager
def client_named(name: str) -> Iterator[Callable[[Door], Client]]:
    """Give a way to point the client at a door. DuckDB is at one door at a time."""
    if name == "duckdb":
        require(tools.DUCKDB_PYTHON)
        with httpfs.duckdb_with_httpfs() as engine:
            yield lambda door: DuckDB(engine, door)
        return
    if name == "rclone":
        require(tools.RCLONE)
    others: dict[str, Callable[[Door], Client]] = {
        "boto3": Boto3,
        "polars": Polars,
        "pyarrow": PyArrow,
        "rclone": Rclone,
    }
    yield others[name]
