"""A query's candidates for a vote: a table of doubles, with an entry for a row or for several at one distance."""

from typing import cast

import numpy as np

from knnsql.kernels.search.compiling import helper, inlined
from knnsql.kernels.search.space import Array

# Entries sort by the first three fields, in this order. Until ties are settled, SHARE counts an entry's rows.
# They are NumPy's integers because Numba compiles a helper anew for each of Python's that it is given.
DISTANCE, LABEL, VARIANCE, ROW_ID, SHARE = cast(list[int], list(np.arange(5)))
FIELDS = 5


@inlined
def enter(entries: Array, at: int, apart: float, label: float, variance: float, row_id: float, rows: float) -> int:
    """Write an entry, and return the place of the next."""
    entry = entries[at]
    entry[DISTANCE], entry[LABEL], entry[VARIANCE] = apart, label, variance
    entry[ROW_ID], entry[SHARE] = row_id, rows
    return at + 1


@inlined
def copy(source: Array, at: int, target: Array, to: int) -> None:
    for field in range(FIELDS):
        target[to, field] = source[at, field]


@inlined
def precedes(entries: Array, a: int, b: int) -> bool:
    for field in range(ROW_ID):
        if entries[a, field] != entries[b, field]:
            return entries[a, field] < entries[b, field]
    return False


@helper
def sort(entries: Array) -> None:
    """Shell sort: an insertion sort for the usual few entries that also copes with many."""
    gap = 1
    while 9 * gap < len(entries):
        gap = 3 * gap + 1
    while gap > 0:
        for start in range(gap, len(entries)):
            place = start
            while place >= gap and precedes(entries, place, place - gap):
                _swap(entries, place, place - gap)
                place -= gap
        gap //= 3


@helper
def count_rows(entries: Array) -> float:
    rows = 0.0
    for place in range(len(entries)):
        rows += entries[place, SHARE]
    return rows


@helper
def to_front(entries: Array, field: int, most: float) -> int:
    """Move to the front the entries whose ``field`` is not over ``most``, and count them."""
    count = 0
    for place in range(len(entries)):
        if not entries[place, field] > most:
            if place != count:
                _swap(entries, place, count)
            count += 1
    return count


@helper
def kth_value(entries: Array, field: int, k: float) -> float:
    """The ``field`` of the k-th row in its order, or of the last if there are fewer. The entries are rearranged."""
    while True:
        pivot = entries[len(entries) // 2, field]
        below = to_front(entries, field, np.nextafter(pivot, -np.inf))
        rows = count_rows(entries[:below])
        if rows >= k and below < len(entries):
            entries = entries[:below]
            continue
        through = below + to_front(entries[below:], field, pivot)
        if through == len(entries) or (rows := rows + count_rows(entries[below:through])) >= k:
            return pivot
        entries, k = entries[through:], k - rows


@inlined
def _swap(entries: Array, a: int, b: int) -> None:
    for field in range(FIELDS):
        entries[a, field], entries[b, field] = entries[b, field], entries[a, field]
