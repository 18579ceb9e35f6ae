"""Search the tree nearest box first. Best where boxes rule out most rows.

A party of queries takes turns, a panel each, so that one's next panel arrives from memory while the others work.
"""

from typing import NamedTuple, Self

import numpy as np

from knnsql.kernels.search import lanes
from knnsql.kernels.search.compiling import inlined, kernel
from knnsql.kernels.search.lanes import WIDTH
from knnsql.kernels.search.norms import Norm
from knnsql.kernels.search.panels import Boxes, Rows, box_scores, float_scores, padding
from knnsql.kernels.search.shortlist import Shortlists, admit, clear, hand_over
from knnsql.kernels.search.sketch import Gauge
from knnsql.kernels.search.space import Array

PARTY = 16
_DONE = -1
_MOST_PREFETCHED = 256  # numbers of a panel: the processor fetches the rest by itself


class Trails(NamedTuple):
    """Where each query of a party is in the tree.

    Attributes:
        levels, panels: What it reads next. Level 0 is the rows.
        scores: For each level, those of the boxes that it has yet to open in its panel there.
    """

    levels: Array
    panels: Array
    scores: Array

    @classmethod
    def empty(cls, party: int, boxes: Boxes) -> Self:
        scores = np.empty((party, len(boxes.counts) * WIDTH), np.float32)
        return cls(np.empty(party, np.int64), np.empty(party, np.int64), scores)


@kernel
def walk(
    rows: Rows, boxes: Boxes, norm: Norm, gauge: Gauge, queries: Array, slacks: Array,
    lists: Shortlists, trails: Trails, found: Array, sizes: Array,
) -> tuple[int, int]:  # fmt: skip
    """Append each query's shortlist to ``found``, and note its size or that it gave up.

    Stops when ``found`` may not hold another party's. Returns the number of queries answered and of panels read.
    """
    used = read = 0
    for first in range(0, len(queries), len(lists.limits)):
        if used + lists.positions.size > len(found):
            return first, read
        party = min(len(lists.limits), len(queries) - first)
        for member in range(party):
            clear(lists, member)
            trails.levels[member], trails.panels[member] = len(boxes.counts) - 1, 0
        walking = (1 << party) - 1
        while walking:
            waiting = walking
            while waiting:
                member = lanes.lowest_bit(waiting)
                waiting &= waiting - 1
                query, scores = first + member, trails.scores[member]
                level, panel = trails.levels[member], trails.panels[member]
                if level > 0:
                    lanes.store(scores, level * WIDTH, box_scores(boxes, level, panel, norm, gauge, queries, query))
                else:
                    row_scores = float_scores(rows, panel, norm, gauge, queries, (query,))
                    row_scores = lanes.without(row_scores, padding(boxes.counts[0], panel))
                    admit(lists, member, row_scores, panel, norm, gauge, slacks[query])
                    level, panel = 1, panel // WIDTH
                level, panel = _next_panel(scores, level, panel, lists.limits[member])
                trails.levels[member], trails.panels[member] = level, panel
                if level == _DONE:
                    walking ^= 1 << member
                elif level == 0:
                    _prefetch(rows.values, panel)
                elif level == 1:
                    _prefetch(boxes.lows, panel)
                    _prefetch(boxes.highs, panel)
                read += 1

        for member in range(party):
            used += hand_over(lists, member, found[used:])
            sizes[first + member] = lists.sizes[member]
    return len(queries), read


@inlined
def _next_panel(scores: Array, level: int, panel: int, limit: float) -> tuple[int, int]:
    """Climb to the first level that has a box left within the limit, and take its nearest."""
    while level * WIDTH < len(scores):
        left = lanes.load(scores, level * WIDTH)
        if lanes.at_most(left, limit):
            lane = lanes.lowest_bit(lanes.at_most(left, lanes.smallest(left)))
            lanes.store(scores, level * WIDTH, lanes.without(left, 1 << lane))
            return level - 1, panel * WIDTH + lane
        level, panel = level + 1, panel // WIDTH
    return _DONE, 0


@inlined
def _prefetch(panels: Array, panel: int) -> None:
    size = panels.shape[1] * WIDTH
    for offset in range(0, min(size, _MOST_PREFETCHED), 16):
        lanes.prefetch(panels, panel * size + offset)
