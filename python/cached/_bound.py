"""A table whose schema an engine has planned with."""

import contextlib
from collections.abc import Callable, Generator, Sequence
from typing import TYPE_CHECKING

import pyarrow as pa

from cached import _errors, _sql
from cached._interrupt import Stop, with_pulse
from cached._scan import OnPreview
from cached._table import Table

if TYPE_CHECKING:
    from cached._shared import Opening


class BoundTable:
    """Engines trust the schema that they were given, so each scan is checked against it."""

    def __init__(self, table: Table, *, half_floats: bool = False) -> None:
        """`half_floats` says that the engine can take them. If not, they are widened."""
        self.table = table
        fields = []
        for field in table.schema:
            if _holds(field.type, pa.types.is_decimal256):
                _errors.warn(f"column {field.name!r} is left out: the engine has no {field.type}. read() gives it")
            elif pa.types.is_float16(field.type) and not half_floats:
                fields.append(field.with_type(pa.float32()))
            else:
                fields.append(field)
        self.schema = pa.schema(fields)

    def project(self, columns: Sequence[str]) -> pa.Schema:
        return pa.schema([self.schema.field(name) for name in columns])

    def open(self, on_preview: OnPreview = lambda _: None) -> "Opening | None":
        """Begin a scan, for `batches` to go on with once the engine's filter is translated."""
        return self.table._client._open(self.table.uri, on_preview)

    def batches(
        self,
        columns: Sequence[str],
        where: str | None = None,
        limit: int | None = None,
        opening: "Opening | None" = None,
    ) -> Generator[pa.RecordBatch, None, None]:
        """Some batches may be empty."""
        schema = self.project(columns)
        return with_pulse(lambda stop: self._read(schema, where, limit, stop, opening), lambda: no_rows(schema))

    def _read(
        self, expected: pa.Schema, where: str | None, limit: int | None, stop: Stop, opening: "Opening | None"
    ) -> Generator[pa.RecordBatch, None, None]:
        with contextlib.closing(self.table._scan(expected.names, where, limit, stop, opening=opening)) as scan:
            if scan.schema.types == expected.types:
                yield from scan
                return
            for old, new in zip(expected, scan.schema, strict=True):
                if _sql.without_layout(old.type) != _sql.without_layout(new.type):
                    raise _errors.ChangedError(
                        f"column {old.name!r} has changed from {old.type} to {new.type}: "
                        "call duckdb() or polars() again for the new schema"
                    )
            # Half floats, or a new version of a file that suits dictionaries where the old one did not.
            for batch in scan:
                yield pa.RecordBatch.from_arrays(list(map(_cast, batch.columns, expected.types)), schema=expected)


def no_rows(schema: pa.Schema) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays([pa.nulls(0, kind) for kind in schema.types], schema=schema)


def _holds(kind: pa.DataType, is_wanted: Callable[[pa.DataType], bool]) -> bool:
    return is_wanted(kind) or any(_holds(kind.field(i).type, is_wanted) for i in range(kind.num_fields))


def _cast(values: pa.Array, kind: pa.DataType) -> pa.Array:
    return values if values.type == kind else values.cast(_sql.without_layout(kind)).cast(kind)
