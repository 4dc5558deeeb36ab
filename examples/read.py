"""Read a table into pyarrow, whole and as a stream.

Usage: python examples/read.py URI, where URI is a table with the columns of TPC-H's lineitem.
"""

import sys

import pyarrow.compute as pc

import cached

table = cached.connect().open(sys.argv[1])
print(table)

taxed = table.read(columns=["l_orderkey", "l_tax"], where="l_tax > 0.05")
print("lines taxed above 5%:", len(taxed))

# One batch at a time, so the table may be larger than memory.
quantity = sum(pc.sum(batch["l_quantity"]).as_py() for batch in table.stream(columns=["l_quantity"]))
print("total quantity:", quantity)
