"""Draw one suite's ratios as an SVG chart. The scale is logarithmic, so that a loss is as long as an equal win."""

import argparse
import json
import math
import statistics
from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

WIDTH, LEFT, RIGHT, TOP, ROW = 880, 400, 810, 64, 44
INK, FAINT, RULE, WIN, LOSS = "#1f2328", "#59636e", "#d1d9e0", "#0969da", "#bc4c00"


def chart(results: Sequence[Mapping[str, Any]], caption: str) -> str:
    exponents = [math.log2(result["ratio"]) for result in results]
    low, high = min(-1, math.floor(min(exponents))), max(1, math.ceil(max(exponents)))
    bottom = TOP + ROW * len(results)

    def place(exponent: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * (exponent - low) / (high - low), 1)

    title = "Speed with cached, as a multiple of the peer's"
    # The background is opaque, so that the chart reads the same on a dark page.
    shapes = [f'<rect width="{WIDTH}" height="{bottom + 36}" fill="#fff"/>', _text(16, 26, title, INK, 16)]
    for tick in range(low, high + 1):
        x = place(tick)
        shapes.append(f'<path d="M{x} {TOP - 6}V{bottom}" stroke="{RULE if tick else INK}"/>')
        shapes.append(_text(x, TOP - 12, f"{2.0**tick:g}x", FAINT, 11, "middle"))
    for number, (result, exponent) in enumerate(zip(results, exponents, strict=True)):
        y = TOP + ROW * number
        ours, peer = (statistics.median(timing["seconds"]) * 1000 for timing in result["timings"][:2])
        start, end = sorted((place(0), place(exponent)))
        shapes += [
            _text(16, y + 16, result["work"], INK, 13),
            _text(16, y + 32, f"{ours:,.0f} ms; {result['timings'][1]['name']}: {peer:,.0f} ms", FAINT, 11),
            f'<path d="M{start} {y + 20}H{end}" stroke="{WIN if exponent >= 0 else LOSS}" stroke-width="22"/>',
            _text(end + 6, y + 25, f"{result['ratio']:.{1 if result['ratio'] >= 2 else 2}f}x", INK, 13),
        ]
    shapes.append(_text(16, bottom + 22, caption, FAINT, 11))
    frame = (
        f'xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 36}" role="img" font-family="sans-serif"'
    )
    return "\n".join([f"<svg {frame}>", f"<title>{title}</title>", *shapes, "</svg>\n"])


def _text(x: float, y: float, words: str, colour: str, size: int, anchor: str = "start") -> str:
    return f'<text x="{x:g}" y="{y}" fill="{colour}" font-size="{size}" text-anchor="{anchor}">{escape(words)}</text>'


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.chart", description=__doc__)
    parser.add_argument("results", type=Path, help="the JSON that bench.run wrote")
    parser.add_argument("svg", type=Path, help="where to write the chart")
    parser.add_argument("--suite", default="headline")
    arguments = parser.parse_args()
    run = json.loads(arguments.results.read_bytes())
    results = [result for result in run["results"] if result["suite"] == arguments.suite]
    if not results:
        parser.error(f"{arguments.results} has no results of the suite {arguments.suite}")
    caption = (
        f"{run['rows']:,} rows; medians of {len(results[0]['timings'][0]['seconds'])} runs; {run['machine']['cpu']}"
    )
    arguments.svg.write_text(chart(results, caption))


if __name__ == "__main__":
    main()
