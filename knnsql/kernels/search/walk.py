"""Search the tree one query at a time, nearest box first. Best where boxes rule out most rows."""

from knnsql.kernels.search import lanes
from knnsql.kernels.search.compiling import inlined, kernel
from knnsql.kernels.search.lanes import WIDTH
from knnsql.kernels.search.norms import Norm
from knnsql.kernels.search.panels import Boxes, Rows, box_scores, float_scores, padding
from knnsql.kernels.search.shortlist import Shortlists, admit, clear, copy_in_order, prune
from knnsql.kernels.search.sketch import Gauge
from knnsql.kernels.search.space import Array


@kernel
def walk(
    rows: Rows, boxes: Boxes, norm: Norm, gauge: Gauge, queries: Array, slacks: Array,
    lists: Shortlists, scores: Array, found: Array, ends: Array,
) -> tuple[int, int]:  # fmt: skip
    """Append each query's shortlist to ``found``, until it is full.

    ``lists`` has one shortlist with room for every row, and ``scores`` a panel for each level.
    Returns the number of queries answered and of panels read.
    """
    top, used, read = len(boxes.counts) - 1, 0, 0
    for query in range(len(queries)):
        clear(lists, 0)
        level, panel = top + 1, 0
        while True:
            # Open the box: `panel` of the level below holds what is inside it.
            read += 1
            if level > 1:
                level -= 1
                lanes.store(scores, level * WIDTH, box_scores(boxes, level, panel, norm, gauge, queries, query))
            else:
                row_scores = float_scores(rows, panel, norm, gauge, queries, (query,))
                admit(
                    lists,
                    0,
                    lanes.without(row_scores, padding(boxes.counts[0], panel)),
                    panel,
                    norm,
                    gauge,
                    slacks[query],
                )
                panel //= WIDTH

            # Climb to the first level that has a box left within the limit, and take its nearest.
            while level <= top and not lanes.at_most(lanes.load(scores, level * WIDTH), lists.limits[0]):
                level += 1
                panel //= WIDTH
            if level > top:
                break
            left = lanes.load(scores, level * WIDTH)
            lane = lanes.lowest_bit(lanes.at_most(left, lanes.smallest(left)))
            left = lanes.without(left, 1 << lane)
            lanes.store(scores, level * WIDTH, left)
            if level == 1:
                _prefetch(rows, panel * WIDTH + lanes.lowest_bit(lanes.at_most(left, lanes.smallest(left))))
            panel = panel * WIDTH + lane

        size = prune(lists, 0)
        if used + size > len(found):
            return query, read
        copy_in_order(lists, 0, found[used:])
        used += size
        ends[query] = used
    return len(queries), read


@inlined
def _prefetch(rows: Rows, panel: int) -> None:
    """Ask for the start of the panel that is likely to be read after the next."""
    size = rows.values.shape[1] * WIDTH
    for offset in range(0, min(size, 256), 16):
        lanes.prefetch(rows.values, panel * size + offset)
