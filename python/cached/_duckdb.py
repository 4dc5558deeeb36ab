"""Tables as DuckDB relations."""

import duckdb

from cached._bound import BoundTable
from cached._table import Table


def relation(table: Table, connection: duckdb.DuckDBPyConnection | None) -> duckdb.DuckDBPyRelation:
    from cached._duckdb_source import Source

    return (connection or duckdb.default_connection()).from_arrow(Source(BoundTable(table)))
