"""Tables as Polars LazyFrames."""

import contextlib
import functools
from collections.abc import Iterator

import polars as pl
import pyarrow as pa
from polars.io.plugins import register_io_source

from cached import _polars_filter
from cached._bound import BoundTable, no_rows
from cached._table import Table


def lazy_frame(table: Table) -> pl.LazyFrame:
    bound = BoundTable(table)
    return register_io_source(functools.partial(_frames, bound), schema=_frame(no_rows(bound.schema)).schema)


def _frames(
    bound: BoundTable, columns: list[str] | None, predicate: pl.Expr | None, limit: int | None, _batch_size: int | None
) -> Iterator[pl.DataFrame]:
    """Polars applies neither the predicate nor the limit again, and its limit counts rows before the predicate."""
    names = bound.schema.names if columns is None else columns
    where = _polars_filter.implied_by(predicate, bound.schema) if predicate is not None and limit is None else None
    empty = True
    with contextlib.closing(bound.batches(names, where, limit)) as batches:
        for batch in batches:
            empty = False
            yield _frame(batch) if predicate is None else _frame(batch).filter(predicate)
    if empty:
        yield _frame(no_rows(bound.project(names)))


def _frame(rows: pa.RecordBatch) -> pl.DataFrame:
    frame = pl.from_arrow(rows, rechunk=False)
    assert isinstance(frame, pl.DataFrame)
    return frame
