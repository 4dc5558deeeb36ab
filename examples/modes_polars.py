"""Count late shipments by mode in Polars.

Usage: python examples/modes_polars.py URI, where URI is a table with the columns of TPC-H's lineitem.
"""

import datetime
import sys

import polars as pl

import cached

lineitem = cached.connect().open(sys.argv[1]).polars()

late = lineitem.filter(
    pl.col("l_shipdate") >= datetime.date(1997, 1, 1),
    pl.col("l_receiptdate") > pl.col("l_commitdate"),
)
for mode, lines in late.group_by("l_shipmode").len().sort("l_shipmode").collect().iter_rows():
    print(f"{mode}: {lines}")
