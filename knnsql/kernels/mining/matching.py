"""Count given itemsets in baskets."""

from typing import Any

import numpy as np

from knnsql.kernels.mining.arrays import Array
from knnsql.kernels.mining.bitsets import intersect, to_bitsets
from knnsql.kernels.mining.projection import ABSENT, project, tally_before


def count_matches(
    starts: Array,
    items: Array,
    holder_starts: Array,
    holders: Array,
    weights: Array,
    candidates: Array,
    group_starts: Array,
    counts: Array,
    stop: Array,
) -> None:
    """Write in ``counts`` how many baskets hold each row of ``candidates``.

    A row is its items, rarest first, padded with ABSENT. Rows are sorted, so neighbours share the
    intersections of their common prefix, and each group is the rows that begin with one item.
    """
    longest = candidates.shape[1]
    tally = np.zeros(len(holder_starts), np.int32)
    seen = np.empty(len(holder_starts), np.uint32)
    renumbered = np.full(len(holder_starts), ABSENT, np.int32)
    for group in range(len(group_starts) - 1):
        first, end = group_starts[group], group_starts[group + 1]
        # As int64, so that the helpers are compiled once for this loop and the search.
        item: Any = np.int64(candidates[first, 0])
        baskets = holders[holder_starts[item] : holder_starts[item + 1]]
        distinct, lines = tally_before(item, baskets, starts, items, weights, tally, seen)
        # Pairs are read off the tally: only the items of longer candidates need a bitset.
        width: Any = np.int64(0)
        for row in range(first, end):
            if longest > 2 and candidates[row, 2] != ABSENT:
                for other in candidates[row, 1:]:
                    if other != ABSENT and renumbered[other] == ABSENT:
                        renumbered[other] = width
                        width += 1
        new_starts, new_items, new_weights = project(item, baskets, starts, items, weights, renumbered, lines)
        bits, shift = to_bitsets(new_starts, new_items, new_weights, np.arange(width), width + longest)

        # Row `width + position` of the bitsets is the intersection of items 1 to `position` of `previous`.
        previous = np.full(longest, ABSENT, np.int32)
        for row in range(first, end):
            if stop[0]:
                return
            candidate = candidates[row]
            length = 1
            while length < longest and candidate[length] != ABSENT:
                length += 1
            if length < 3:
                counts[row] = len(baskets) if length == 1 else tally[candidate[1]]
                continue
            shared = 1
            while shared < length - 1 and candidate[shared] == previous[shared]:
                shared += 1
            for position in range(max(shared, 2), length):
                prefix = width + position - 1 if position > 2 else renumbered[candidate[1]]
                last: Any = np.int64(renumbered[candidate[position]])
                counts[row] = intersect(bits, shift, prefix, last, width + position)
            previous = candidate

        for row in range(first, end):
            for other in candidates[row]:
                if other != ABSENT:
                    renumbered[other] = ABSENT
        for other in seen[:distinct]:
            tally[other] = 0
