"""The Python suites can tell answers apart, and the chart shows what was measured."""

from decimal import Decimal
from xml.etree import ElementTree

import polars as pl
import pyarrow as pa

from bench.chart import LOSS, WIN, chart
from bench.suites._queries import Rows, fingerprint, q1, q6


def test_each_round_has_its_own_literals() -> None:
    for query in (q1, q6):
        assert len({query("t", round_) for round_ in range(200)}) == 200


def test_rows_allow_only_for_the_order_of_a_float_sum() -> None:
    assert Rows([(Decimal("1.50"), 0.1 + 0.2 + 0.3, 7)]) == Rows([["1.50", 0.3 + 0.2 + 0.1, 7]])
    for other in ([("1.51", 1.2e8)], [("1.50", 1.2e8 + 1)], [("1.50", None)], []):
        assert Rows([(Decimal("1.50"), 1.2e8)]) != Rows(other)


def test_fingerprints_see_values_order_and_names() -> None:
    rows = pa.table({"n": pa.array([1, 2], pa.int32()), "s": ["a", "b"]})
    assert fingerprint(rows) == fingerprint(pl.DataFrame({"n": [1, 2], "s": ["a", "b"]}))
    for other in (rows.take([1, 0]), rows.set_column(1, "s", [["a", "c"]]), rows.rename_columns(["n", "t"])):
        assert fingerprint(other) != fingerprint(rows)


def test_a_loss_is_drawn_as_long_as_an_equal_win() -> None:
    timings = [{"name": "ours", "seconds": [1]}, {"name": "<peer>", "seconds": [4]}]
    results = [{"work": "a & b", "ratio": ratio, "timings": timings} for ratio in (4, 0.25)]
    drawing = ElementTree.fromstring(chart(results, "caption"))
    (win,), (loss,) = (drawing.findall(f"*[@stroke='{colour}']") for colour in (WIN, LOSS))
    (even, _, far), (near, _, same) = (map(float, bar.attrib["d"][1:].replace("H", " ").split()) for bar in (win, loss))
    assert even == same
    assert far - even == even - near > 0
    assert {"a & b", "4.0x", "0.25x", "1,000 ms; <peer>: 4,000 ms"} <= set(drawing.itertext())
