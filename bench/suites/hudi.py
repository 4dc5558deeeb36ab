"""A merge-on-read slice with positioned updates: summing an updated column and counting rows, beside hudi-rs."""

import contextlib
import subprocess

import pyarrow as pa
import pyarrow.compute as pc
from hudi import HudiReadOptions, HudiTableBuilder

import cached
from bench.harness import servers, usage
from bench.harness.bench import BUCKET, FULL_ROWS, MEMORY, Bench
from bench.harness.measure import Contender, in_python
from bench.harness.processes import TOOL

SLICE_ROWS = 7_300_000
UPDATES = 2_000_000


def _totals(rows: pa.Table) -> tuple[int, int]:
    return pc.sum(rows["fare"]).as_py(), rows.num_rows


def _hudi_rs(uri: str, options: dict[str, str]) -> Contender:
    def read(_: int) -> tuple[int, int]:
        table = HudiTableBuilder.from_base_uri(uri).with_options(options).build()
        return _totals(pa.Table.from_batches(table.read(HudiReadOptions(projection=["fare"]))))

    return in_python("hudi-rs", read)


class _Ours(contextlib.ExitStack):
    """A daemon and its client. If `cold`, each run meets a new daemon."""

    def __init__(self, bench: Bench, env: dict[str, str], *, cold: bool) -> None:
        super().__init__()
        self._bench, self._env, self._cold = bench, env, cold
        self._restart()

    def _restart(self) -> None:
        self.close()
        roots = [f"s3://{BUCKET}", str(self._bench.bucket)]
        self._daemon = self.enter_context(servers.daemon(roots, [f"--memory={MEMORY}"], self._env))
        self._client = self.enter_context(cached.connect(self._daemon.address))

    def reading(self, name: str, uri: str, **options: str) -> Contender:
        return in_python(
            name,
            lambda _: _totals(self._client.open(uri, **options).read(["fare"])),
            self._restart if self._cold else lambda: None,
            daemon_cpu=lambda: usage.cpu_seconds(self._daemon.process.pid),
        )


def run(bench: Bench) -> None:
    rows, updates = (count * bench.rows // FULL_ROWS for count in (SLICE_ROWS, UPDATES))
    table = bench.generate(
        f"hudi-{rows}",
        lambda path: subprocess.run([TOOL, "hudi", path, f"--rows={rows}", f"--updates={updates}"], check=True),
    )
    local = str(table)
    with bench.store() as store:
        if bench.wants(work := "Cold: merging a local slice"):
            with (
                _Ours(bench, store.env, cold=True) as ours,
                _Ours(bench, store.env | {"GOMAXPROCS": "1"}, cold=True) as one_core,
            ):
                beside = [
                    ours.reading("cached, cutting off", local, cut_slices="false"),
                    one_core.reading("cached, one core", local),
                    ours.reading("cached, by key", local, use_record_positions="false"),
                ]
                peer = _hudi_rs(local, {})
                bench.compare(work, ours.reading("cached", local), peer, beside=beside, at_least=1.5, warmups=1)

        if bench.wants(work := "Warm: the same slice again"):
            with _Ours(bench, store.env, cold=False) as ours:
                bench.compare(work, ours.reading("cached", local), _hudi_rs(local, {}), at_least=20, warmups=1)

        if bench.wants(work := "Cold: merging the slice from the store"):
            names = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION", "AWS_ENDPOINT_URL")
            peer = _hudi_rs(
                store.uri(table), {name.lower(): store.env[name] for name in names} | {"aws_allow_http": "true"}
            )
            with _Ours(bench, store.env, cold=True) as ours:
                bench.compare(
                    work, ours.reading("cached", store.uri(table)), peer, at_least=1.5, warmups=1, store=store
                )
