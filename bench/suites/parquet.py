"""The Parquet path from Go, beside arrow-go's own reader."""

from bench.harness.bench import Bench
from bench.harness.measure import in_go


def run(bench: Bench) -> None:
    table = bench.lineitem()
    with (
        bench.store() as store,
        bench.daemon(store) as daemon,
        in_go("cached, Go client, all cores", "client", daemon.address, store.uri(table)) as ours,
        in_go("pqarrow, one thread, local file", "pqarrow-read", str(table)) as peer,
    ):
        bench.compare("warm scan of all columns, reading every byte", ours, peer, at_least=8, store=store)

    with (
        in_go("cached's decoders, reused buffers", "decode", str(table)) as ours,
        in_go("pqarrow", "pqarrow-decode", str(table)) as peer,
    ):
        bench.compare("decoding all columns of the local file", ours, peer, at_least=2, clock="cpu", warmups=1)
