"""Text, cold and warm, beside pyarrow's readers of the local file."""

import gzip
import shutil
from collections.abc import Callable
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.csv
import pyarrow.json

from bench.harness.bench import Bench
from bench.harness.measure import Contender, in_python
from bench.suites._contenders import Worker
from bench.suites._queries import Q6_COLUMNS, fingerprint
from bench.suites.headline import trimmed


def read_csv(path: Path, columns: list[str] | None = None, digest: Callable[[pa.Table], object] = trimmed) -> Contender:
    options = pyarrow.csv.ConvertOptions(include_columns=columns or [])
    return in_python(
        "pyarrow.csv.read_csv", lambda _: pyarrow.csv.read_csv(path, convert_options=options), digest=digest
    )


def read_json(path: Path, schema: pa.Schema) -> Contender:
    """pyarrow takes a date in JSON for a timestamp, so its answer is cast, untimed."""
    return in_python(
        "pyarrow.json.read_json",
        lambda _: pyarrow.json.read_json(path),
        digest=lambda table: fingerprint(table.cast(schema)),
    )


def compress(source: Path, path: Path) -> None:
    with source.open("rb") as plain, gzip.open(path, "wb", compresslevel=1) as packed:
        shutil.copyfileobj(plain, packed)


def rewrite(source: Path, rows: int, path: Path, how: str) -> None:
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        connection.read_csv(str(source)).limit(rows).create_view("part")
        target = str(path).replace("'", "''")
        connection.execute(f"COPY part TO '{target}' ({how})")


def run(bench: Bench) -> None:
    text = bench.lineitem("csv")
    with bench.store() as store:

        def cold(
            work: str, uri: str, peer: Contender, at_least: float | None = None, goal: float | None = None
        ) -> None:
            with Worker(bench, store, restarts=True) as worker:
                bench.compare(work, worker.reading(uri), peer, at_least=at_least, goal=goal, warmups=1, store=store)

        if bench.wants(work := "Cold: the local CSV, all columns"):
            cold(work, str(text), read_csv(text), at_least=1, goal=2)

        if bench.wants(work := "Cold: the CSV from the store, all columns"):
            cold(work, store.uri(text), read_csv(text))

        if bench.wants(work := "Warm: four columns of the CSV"):
            with Worker(bench, store) as worker:
                ours = worker.reading(store.uri(text), Q6_COLUMNS)
                bench.compare(work, ours, read_csv(text, Q6_COLUMNS), at_least=20, store=store)

        # A sixth of the table is enough to compare the other spellings of it.
        rows = bench.rows // 6

        def quoted() -> Path:
            return bench.generate(f"quoted-{rows}.csv", lambda path: rewrite(text, rows, path, "FORCE_QUOTE *"))

        if bench.wants(work := "Cold: CSV with every field quoted"):
            cold(work, str(quoted()), read_csv(quoted(), digest=fingerprint))

        if bench.wants(work := "Cold: the same in gzip"):
            packed = bench.generate(f"quoted-{rows}.csv.gz", lambda path: compress(quoted(), path))
            cold(work, str(packed), read_csv(packed, digest=fingerprint))

        if bench.wants(work := "Cold: JSON Lines"):
            objects = bench.generate(f"objects-{rows}.jsonl", lambda path: rewrite(text, rows, path, "FORMAT json"))
            with pyarrow.csv.open_csv(quoted()) as reader:
                cold(work, str(objects), read_json(objects, reader.schema))
