"""TPC-H Q6 in DuckDB. The daemon filters the rows, and sends two columns of those that pass.

Usage: python examples/revenue_duckdb.py URI, where URI is a table with the columns of TPC-H's lineitem.
"""

import sys

import duckdb

import cached

connection = duckdb.connect()
cached.connect().open(sys.argv[1]).duckdb(connection).create_view("lineitem")

query = """
    SELECT sum(l_extendedprice * l_discount) FROM lineitem
    WHERE l_shipdate >= DATE '1994-01-01' AND l_shipdate < DATE '1995-01-01'
      AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24
"""
print("revenue:", connection.sql(query).fetchall()[0][0])
