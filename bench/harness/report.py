"""Results as text and as JSON."""

import dataclasses
import json
import os
import platform
import statistics
import subprocess
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from bench.harness.measure import Figure, Result, Timing

PEERS = ("pyarrow", "polars", "duckdb")


def describe(result: Result) -> str:
    width = max(len(timing.name) for timing in result.timings)
    lines = [f"{result.suite}: {result.work}" + (" (CPU time)" if result.clock == "cpu" else "")]
    lines += [f"  {timing.name:<{width}}  {_figures(timing)}" for timing in result.timings]
    verdict = f"  {result.ratio:.2f}x"
    for label, target in (("at least", result.at_least), ("goal", result.goal)):
        if target is not None:
            verdict += f"; {label} {target:g}x: {'met' if result.ratio >= target else 'MISSED'}"
    return "\n".join([*lines, verdict, ""])


def describe_figure(figure: Figure) -> str:
    text = f"{figure.suite}: {figure.name}: {figure.value:,.2f} {figure.unit}"
    if figure.at_most is not None:
        text += f"; at most {figure.at_most:g}: {'met' if figure.met else 'MISSED'}"
    return text


def _figures(timing: Timing) -> str:
    text = f"{timing.median * 1000:9.1f} ms  spread {timing.spread:4.0%}"
    text += f"  CPU {statistics.median(timing.cpu_seconds) * 1000:.0f} ms"
    if any(timing.daemon_cpu_seconds):
        text += f" + daemon {statistics.median(timing.daemon_cpu_seconds) * 1000:.0f} ms"
    if timing.store:
        requests, size = (statistics.median(run[name] for run in timing.store) for name in ("requests", "bytes"))
        text += f"  store: {requests:g} requests, {size / 1e6:.1f} MB"
    return text


def machine() -> dict[str, str]:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return {
        "cpu": f"{os.cpu_count()} x {models[0] if models else platform.machine()}",
        "memory": f"{os.sysconf('SC_PHYS_PAGES') * os.sysconf('SC_PAGE_SIZE') / 2**30:.0f} GiB",
        "system": f"{platform.system()} {platform.release()}",
        "go": subprocess.check_output(["go", "env", "GOVERSION"], text=True).strip().removeprefix("go"),
        "python": platform.python_version(),
        **{name: metadata.version(name) for name in PEERS},
    }


def write_json(path: Path, rows: int, results: Sequence[Result], figures: Sequence[Figure]) -> None:
    document = {
        "machine": machine(),
        "rows": rows,
        "results": [dataclasses.asdict(result) | {"ratio": result.ratio, "met": result.met} for result in results],
        "figures": [dataclasses.asdict(figure) | {"met": figure.met} for figure in figures],
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document, indent=2) + "\n")
