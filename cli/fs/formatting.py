"""Sizes, modes, times and tables as Hadoop prints them."""

import stat
import time
from collections.abc import Container, Sequence


def human_size(size: int, unit: str = "", decimals: int = 1) -> str:
    """1536 gives `1.5 K`; an exact multiple has no decimals."""
    if size < 0:
        return "-" + human_size(-size, unit, decimals)
    if size < 1024:
        return f"{size} {unit}".rstrip()
    power = (size.bit_length() - 1) // 10
    if round(size / 1024**power, decimals) == 1024:
        power += 1
    whole, remainder = divmod(size, 1024**power)
    amount = f"{size / 1024**power:.{decimals}f}" if remainder else str(whole)
    return f"{amount} {' KMGTPE'[power]}{unit}"


def mode_letters(mode: int) -> str:
    return stat.filemode(mode)[1:]


def local_minute(time_ms: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(time_ms // 1000))


def print_table(rows: Sequence[Sequence[str]], right_aligned: Container[int] = ()) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = [
            cell.rjust(width) if at in right_aligned else cell.ljust(width * (at < len(row) - 1))
            for at, (cell, width) in enumerate(zip(row, widths, strict=True))
        ]
        print("  ".join(cells))
