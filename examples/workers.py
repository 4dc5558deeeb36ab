"""Four processes each hold the whole table, and the machine holds it once.

Usage: python examples/workers.py URI, where URI is a table with the columns of TPC-H's lineitem.
"""

import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor

import pyarrow.compute as pc

import cached


def largest(table: cached.Table, column: str) -> str:
    rows = table.read()  # Mapped, not copied.
    return f"largest {column}: {pc.max(rows[column])}"


if __name__ == "__main__":
    table = cached.connect().open(sys.argv[1])
    table.warm()
    columns = ["l_orderkey", "l_quantity", "l_shipdate", "l_shipmode"]
    with ProcessPoolExecutor(len(columns), multiprocessing.get_context("spawn")) as workers:
        print(*workers.map(largest, [table] * len(columns), columns), sep="\n")
