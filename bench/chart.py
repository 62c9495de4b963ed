#!/usr/bin/env python3
"""Draw an SVG bar chart of one server's speed as a ratio to the fastest of the others.

The files are those that `ilion stress run --json FILE` saves.
"""

import argparse
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from pathlib import Path

TIMES = "\N{MULTIPLICATION SIGN}"
WIDTH, LEFT, RIGHT, TOP, BOTTOM, ROW_HEIGHT = 800, 180, 80, 60, 36, 26
BAR, INK, GRID = "#2b7bba", "#222", "#ddd"


@dataclass(frozen=True)
class Bar:
    workload: str
    ratio: float


def read_bars(files: list[Path]) -> list[Bar]:
    """Make a bar for each workload of the first file that another file has too."""
    reports = [json.loads(file.read_text(encoding="utf-8")) for file in files]
    if len({report["scale"] for report in reports}) > 1:
        raise SystemExit("the results are for different scales")
    ours, *others = (
        {(run["workload"], run["connections"]): run["rate"] for run in report["results"]}
        for report in reports
    )
    return [
        Bar(key[0], rate / fastest)
        for key, rate in ours.items()
        if (fastest := max(other.get(key, 0) for other in others))
    ]


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def upright(x: float, top: float, height: float, colour: str, width: int) -> str:
    stroke = f'stroke="{colour}" stroke-width="{width}"'
    return f'<path d="M{x:.1f} {top}v{height}" {stroke}/>'


def draw(bars: list[Bar], title: str) -> Iterator[str]:
    """Yield the lines of the chart. Its axis is logarithmic, and bars start at 1."""
    values = [1, *(bar.ratio for bar in bars if bar.ratio)]
    low = math.floor(math.log2(min(values)))
    high = math.floor(math.log2(max(values))) + 1

    def x_of(ratio: float) -> float:
        share = (math.log2(max(ratio, 2**low)) - low) / (high - low)
        return LEFT + share * (WIDTH - LEFT - RIGHT)

    plot_height = ROW_HEIGHT * len(bars)
    yield (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" '
        f'height="{TOP + plot_height + BOTTOM}" '
        f'font-family="sans-serif" font-size="13" fill="{INK}">'
    )
    yield f"<title>{escape(title)}</title>"
    yield '<rect width="100%" height="100%" fill="white"/>'
    yield f'<g font-size="16" font-weight="bold">{text(16, 24, title)}</g>'
    yield text(16, 44, "Ratio of calls per second, on a log scale.")
    for ratio in (2**power for power in range(low, high + 1)):
        yield upright(x_of(ratio), TOP, plot_height, GRID, 1)
        yield text(x_of(ratio), TOP + plot_height + 18, f"{ratio:g}{TIMES}", "middle")
    for index, bar in enumerate(bars):
        top = TOP + index * ROW_HEIGHT
        start, end = sorted((x_of(1), x_of(bar.ratio)))
        size = f'width="{end - start:.1f}" height="{ROW_HEIGHT - 10}"'
        yield text(LEFT - 10, top + 17, bar.workload, "end")
        yield f'<rect x="{start:.1f}" y="{top + 5}" {size} fill="{BAR}"/>'
        yield text(WIDTH - RIGHT + 12, top + 17, f"{bar.ratio:.1f}{TIMES}")
    yield "</svg>"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ours", type=Path, help="the results of the server to chart")
    parser.add_argument("others", type=Path, nargs="+", help="those to compare it with")
    parser.add_argument("--output", type=Path, required=True, help="the SVG file")
    parser.add_argument(
        "--sync",
        choices=["periodic", "batch"],
        default="periodic",
        help="the servers' sync mode, for the title",
    )
    options = parser.parse_args()
    bars = read_bars([options.ours, *options.others])
    if not bars:
        parser.error("the files have no workload in common")
    rivals = ", ".join(file.stem for file in options.others)
    title = f"{options.ours.stem} against the fastest of {rivals} ({options.sync} sync)"
    options.output.write_text("\n".join(draw(bars, title)) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
