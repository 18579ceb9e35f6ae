"""Baskets as lists of items, and their projection onto one item.

Items are numbered from the commonest, and each basket is ascending. The projection onto an item is the
baskets that hold it, cut short before it. Every itemset is found in the projection onto its rarest item.
"""

import numpy as np

from knnsql.kernels.mining.arrays import Array

ABSENT = -1
# Among fewer baskets than this, looking for equal ones costs more than merging them saves.
MERGE_FROM = 128


def transpose(starts: Array, values: Array, width: int) -> tuple[Array, Array]:
    """For each value below ``width``, the lists that hold it: ascending, and each once."""
    ends = np.zeros(width + 2, np.uint32)
    latest = np.full(width, ABSENT, np.int32)
    for row in range(len(starts) - 1):
        for value in values[starts[row] : starts[row + 1]]:
            if value < width and latest[value] != row:
                latest[value] = row
                ends[value + 2] += 1
    for column in range(width):
        ends[column + 2] += ends[column + 1]
        latest[column] = ABSENT
    holders = np.empty(ends[width + 1], np.uint32)
    for row in range(len(starts) - 1):
        for value in values[starts[row] : starts[row + 1]]:
            if value < width and latest[value] != row:
                latest[value] = row
                holders[ends[value + 1]] = row
                ends[value + 1] += 1
    return ends[: width + 1], holders


def tally_before(
    item: int, holders: Array, starts: Array, items: Array, weights: Array, tally: Array, seen: Array
) -> tuple[int, int]:
    """Count in ``tally`` what precedes ``item`` in the baskets that hold it, listing each in ``seen``.

    Returns how many items were seen, and how many lines were read.
    """
    distinct = lines = 0
    for basket in holders:
        weight = weights[basket]
        for other in items[starts[basket] : starts[basket + 1]]:
            if other == item:
                break
            # Written every time and kept only if new, since a branch here is mispredicted half the time.
            seen[distinct] = other
            distinct += int(tally[other] == 0)
            tally[other] += weight
            lines += 1
    return distinct, lines


def project(
    item: int, holders: Array, starts: Array, items: Array, weights: Array, renumbered: Array, lines: int
) -> tuple[Array, Array, Array]:
    """The projection onto ``item``, as starts, items and weights.

    Items are ``renumbered``, and dropped where that gives ABSENT. Baskets left with fewer than two items
    are dropped too, because single items have been counted already.
    """
    new_starts = np.zeros(len(holders) + 1, np.uint32)
    new_items = np.empty(lines + 1, np.int32)
    new_weights = np.empty(len(holders), np.int32)
    kept = used = 0
    for basket in holders:
        end = used
        for line in range(starts[basket], starts[basket + 1]):
            other = items[line]
            if other == item:
                break
            number = renumbered[other]
            new_items[end] = number
            end += int(number != ABSENT)
        if end - used > 1:
            new_weights[kept] = weights[basket]
            kept += 1
            new_starts[kept] = used = end
    unsigned = new_items.view(np.uint32)
    if kept >= MERGE_FROM:
        kept = merge_equal(new_starts[: kept + 1], unsigned, new_weights)
    return new_starts[: kept + 1], unsigned[: new_starts[kept]], new_weights[:kept]


def merge_equal(starts: Array, items: Array, weights: Array) -> int:
    """Merge equal baskets in place, adding up their weights, and return how many remain."""
    slots = 256
    while slots < 2 * len(starts):
        slots *= 2
    table = np.full(slots, ABSENT, np.int32)
    kept = used = begin = 0
    for basket in range(len(starts) - 1):
        content = items[begin : starts[basket + 1]]
        begin += len(content)
        digest = 0
        for item in content:
            digest = (digest + int(item) + 1) * 0x5BD1E995 & 0x7FFFFFFF
        slot = (digest ^ digest >> 15) & (slots - 1)
        while table[slot] != ABSENT and not equal(content, items[starts[table[slot]] : starts[table[slot] + 1]]):
            slot = (slot + 1) & (slots - 1)
        if table[slot] != ABSENT:
            weights[table[slot]] += weights[basket]
            continue
        table[slot] = kept
        weights[kept] = weights[basket]
        for item in content:
            items[used] = item
            used += 1
        kept += 1
        starts[kept] = used
    return kept


def equal(left: Array, right: Array) -> bool:
    """Whether two baskets hold the same items."""
    if len(left) != len(right):
        return False
    matched = 0
    while matched < len(left) and left[matched] == right[matched]:
        matched += 1
    return matched == len(left)


def shell_sort(keys: Array) -> None:
    """Sort in place. Numba's own sort takes longer to compile than all the rest of the miner."""
    gap = 1
    while 9 * gap < len(keys):
        gap = 3 * gap + 1
    while gap:
        for unsorted in range(gap, len(keys)):
            key = keys[unsorted]
            hole = unsorted
            while hole >= gap and keys[hole - gap] > key:
                keys[hole] = keys[hole - gap]
                hole -= gap
            keys[hole] = key
        gap //= 3
