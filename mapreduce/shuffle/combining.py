"""Shrinks map output before it is sent, in rounds that each take as much as fits in memory.

A round either piles records up, for a combiner that needs a key's values together, or folds each
into its key's total as it comes, and so holds only the distinct keys.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain

import pyarrow as pa

from howdah.mapreduce.counters import COMBINE_INPUT_RECORDS, COMBINE_OUTPUT_RECORDS, Counters
from howdah.mapreduce.shuffle.aggregates import Totals
from howdah.mapreduce.shuffle.key_table import KeyTable
from howdah.mapreduce.shuffle.records import Pile, Records

_PILE_BYTES_MAX = 160 * 1024**2
_BLOCK_ROWS = 32 * 1024  # With fewer, the table's calls cost more than its rows.
_BLOCK_ROWS_MAX = 96 * 1024
_BLOCK_BYTES = 4 * 1024**2


def combined(
    batches: Iterable[Records],
    combine_round: Callable[[Iterator[Records]], Iterable[Records]],
    counters: Counters,
    *,
    always: bool = False,
) -> Iterator[Records]:
    """Combines for as long as that pays, or `always`. Every key's values stay in their order.

    `combine_round` takes as many batches as it likes, and gives what stands for them.
    """

    def counted(some: Iterable[Records], counter: tuple[str, str]) -> Iterator[Records]:
        for records in some:
            counters.add(counter, len(records))
            yield records

    batches = iter(batches)
    for first in batches:
        rows_in, rows_out = counters[COMBINE_INPUT_RECORDS], counters[COMBINE_OUTPUT_RECORDS]
        taken = counted(chain([first], batches), COMBINE_INPUT_RECORDS)
        yield from counted(combine_round(taken), COMBINE_OUTPUT_RECORDS)
        rows_in = counters[COMBINE_INPUT_RECORDS] - rows_in
        if counters[COMBINE_OUTPUT_RECORDS] - rows_out > 0.9 * rows_in and not always:
            pa.default_memory_pool().release_unused()  # No further round will use it.
            yield from batches


def piled(batches: Iterator[Records], budget_bytes: int) -> Records:
    """A round's records, as one."""
    # Joining the batches doubles them, and finding the groups takes as much again.
    bytes_max, pile = min(budget_bytes // 3, _PILE_BYTES_MAX), Pile()
    for records in batches:
        pile.add(records)
        if pile.nbytes + pile.rows * 8 >= bytes_max:
            break
    return pile.take_all()


def folded(batches: Iterator[Records], totals: Totals, budget_bytes: int) -> Records:
    """A round's groups in no order, each with its first key and its total. They have no ranks."""
    table, firsts = None, Pile()
    for records in _joined(batches, min(budget_bytes // 16, _BLOCK_BYTES)):
        table = table or KeyTable(records.group)
        for start in range(0, len(records), _BLOCK_ROWS_MAX):
            block = records.slice(start, start + _BLOCK_ROWS_MAX)
            numbers, first_rows = table.number(block.group)
            totals.add(block.values, numbers, table.count)
            if len(first_rows):
                firsts.add(replace(block, values=pa.nulls(len(block))).take(first_rows))
        # The rest is for growing the table, joining the keys, and the sender.
        if table.nbytes + firsts.nbytes + totals.nbytes >= budget_bytes // 3:
            break
    del table
    return replace(firsts.take_all(), values=totals.states())


def _joined(batches: Iterator[Records], bytes_max: int) -> Iterator[Records]:
    """Holds nothing back while the caller has a block."""
    pile = Pile()
    for records in batches:
        pile.add(records)
        if pile.rows >= _BLOCK_ROWS or pile.nbytes >= bytes_max:
            yield pile.take_all()
    if pile.rows:
        yield pile.take_all()
