"""The benchmarks run, and refuse to compare work that gives different answers. Nothing here judges a time."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from bench.harness.bench import Bench
from bench.harness.measure import AnswersDiffer, Contender, Sample, in_python
from bench.harness.processes import ROOT


def test_parquet_suite_on_a_small_table(tmp_path: Path) -> None:
    command = [sys.executable, "-m", "bench.run", "parquet", "--rows=3000", "--runs=1", f"--data={tmp_path}"]
    subprocess.run(command, cwd=ROOT, check=True, timeout=120)
    warm, decoding = json.loads((tmp_path / "results.json").read_bytes())["results"]
    assert [timing["store"][0]["requests"] for timing in warm["timings"]] == [1, 0]
    assert decoding["clock"] == "cpu"


def test_different_answers_stop_the_run(tmp_path: Path) -> None:
    ours, peer = in_python("ours", lambda round_: round_), in_python("peer", lambda round_: min(round_, 2))
    with pytest.raises(AnswersDiffer, match="round 3"):
        Bench("suite", rows=1, runs=3, data=tmp_path).compare("work", ours, peer)


def test_ratio_is_of_medians_without_warmups(tmp_path: Path, capsys: pytest.CaptureFixture[str]) -> None:
    def taking(*seconds: float) -> Contender:
        return Contender("contender", lambda round_: Sample(seconds[round_], 0, "answer"))

    bench = Bench("suite", rows=1, runs=3, data=tmp_path)
    result = bench.compare("work", taking(99, 1, 2, 9), taking(99, 7, 6, 5), at_least=4, goal=5, warmups=1)
    assert (result.ratio, result.met, result.timings[0].spread) == (3, False, 4)
    assert "3.00x; at least 4x: MISSED" in capsys.readouterr().out
