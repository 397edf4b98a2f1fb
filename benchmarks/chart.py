"""Draws docs/performance.svg from the rows of docs/performance.md that have a ratio and a floor."""

import math
import re
from collections.abc import Iterator
from html import escape
from pathlib import Path

_DOCS = Path(__file__).parent.parent / "docs"
_ROW = re.compile(r"^\| ([^|]+) \|[^|]+\|[^|]+\| ([\d.]+)x \| ([\d.]+)x", re.MULTILINE)
_TICKS = (0.5, 1, 2, 5, 10, 20, 50)
_WIDTH, _LABEL_WIDTH, _ROW_HEIGHT, _TOP = 860, 370, 20, 48
_FASTER, _SLOWER, _GRID = "#2aa398", "#e03a2f", "#dddddd"


def chart(table: str) -> Iterator[str]:
    rows = [(work.replace("`", ""), float(ratio)) for work, ratio, _ in _ROW.findall(table)]
    bottom = _TOP + len(rows) * _ROW_HEIGHT
    yield (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {bottom + 10}" '
        'font-family="sans-serif" font-size="12">'
    )
    yield '<rect width="100%" height="100%" fill="white"/>'
    yield _text(_x(1), 16, "Times as fast as the baseline, on a log scale", "start")
    for tick in _TICKS:
        yield f'<path d="M{_x(tick)} {_TOP - 4}V{bottom}" stroke="{_GRID}"/>'
        yield _text(_x(tick), _TOP - 10, f"{tick:g}", "middle")
    for index, (work, ratio) in enumerate(rows):
        y = _TOP + index * _ROW_HEIGHT + _ROW_HEIGHT // 2
        colour = _FASTER if ratio >= 1 else _SLOWER
        yield _text(_LABEL_WIDTH - 8, y + 4, work, "end")
        yield f'<path d="M{_x(1)} {y}H{_x(ratio)}" stroke="{colour}" stroke-width="13"/>'
        yield _text(_x(max(ratio, 1)) + 5, y + 4, f"{ratio:g}", "start")
    yield "</svg>"


def _x(ratio: float) -> int:
    share = math.log(ratio / _TICKS[0]) / math.log(_TICKS[-1] / _TICKS[0])
    return round(_LABEL_WIDTH + share * (_WIDTH - _LABEL_WIDTH - 30))


def _text(x: int, y: int, content: str, anchor: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(content)}</text>'


if __name__ == "__main__":
    print(*chart((_DOCS / "performance.md").read_text()), sep="\n")
