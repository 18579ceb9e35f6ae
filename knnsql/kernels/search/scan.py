"""Search many queries at once, a tile of them against a panel of rows. Best where boxes rule out little."""

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple

from knnsql.kernels.search import lanes
from knnsql.kernels.search.compiling import by_class, kernel
from knnsql.kernels.search.lanes import TILE, WIDTH
from knnsql.kernels.search.norms import Norm
from knnsql.kernels.search.panels import Blocks, Boxes, Rows, box_scores, float_scores, padding, panel_count
from knnsql.kernels.search.quantised import Bytes, byte_scores
from knnsql.kernels.search.shortlist import Shortlists, admit, clear, hand_over
from knnsql.kernels.search.sketch import Gauge
from knnsql.kernels.search.space import Array

_scores = by_class({Rows: float_scores.py_func, Bytes: byte_scores})


def box_bounds(boxes: Boxes, norm: Norm, gauge: Gauge, sketch: Array) -> Array:
    """The least score that each query can have in each box of the first level."""
    bounds = np.empty((len(sketch), panel_count(boxes.counts[1]) * WIDTH), np.float32)
    _bound(boxes, norm, gauge, sketch, bounds)
    return np.ascontiguousarray(bounds[:, : boxes.counts[1]])


def scan(
    rows: Rows | Bytes, blocks: Blocks, norm: Norm, gauge: Gauge, queries: Array, slacks: Array,
    bounds: Array, lists: Shortlists, found: Array,
) -> Array:  # fmt: skip
    """Append to ``found`` each shortlist that does not give up. Returns which blocks hold rows within its limit.

    ``queries`` are sketches, or words if the rows are Bytes. ``bounds`` are their box_bounds for the blocks.
    """
    least, homes = np.full(bounds.shape, np.inf, np.float32), bounds.argmin(axis=1)
    active, scores = np.empty(len(queries) + TILE, np.int64), np.empty(TILE * WIDTH, np.float32)
    count = blocks.boxes.counts[0]
    _scan(rows, count, blocks.panels, norm, gauge, queries, slacks, bounds, homes, lists, found, least, active, scores)
    return least <= lists.limits[:, None]


@kernel
def _bound(boxes: Boxes, norm: Norm, gauge: Gauge, sketch: Array, bounds: Array) -> None:
    for panel in range(bounds.shape[1] // WIDTH):
        for query in range(len(sketch)):
            scores = box_scores(boxes, 1, panel, norm, gauge, sketch, query)
            lanes.store(bounds, query * bounds.shape[1] + panel * WIDTH, scores)


@kernel
def _scan(
    rows: Rows | Bytes, row_count: int, block_panels: int, norm: Norm, gauge: Gauge, queries: Array, slacks: Array,
    bounds: Array, homes: Array, lists: Shortlists, found: Array, least: Array, active: Array, scores: Array,
) -> None:  # fmt: skip
    for query in range(len(queries)):
        clear(lists, query)
    blocks, panels = bounds.shape[1], -(-row_count // WIDTH)
    # The first round reads only each query's nearest block, which gives it a tight limit for the second.
    for visit in range(2 * blocks):
        block, count = visit % blocks, 0
        for query in range(len(queries)):
            active[count] = query
            count += (homes[query] == block) == (visit < blocks) and bounds[query, block] <= lists.limits[query]
        for spare in range(TILE):
            active[count + spare] = active[0]

        for panel in range(block * block_panels, min((block + 1) * block_panels, panels)):
            for first in range(0, count, TILE):
                tile = to_fixed_tuple(active[first:], TILE)
                tile_scores = _scores(rows, panel, norm, gauge, queries, tile)
                if not lanes.any_at_most(tile_scores, lanes.spread(lists.limits, tile, 1, 0)):
                    continue
                lanes.store(scores, 0, tile_scores)
                for place in range(min(TILE, count - first)):
                    query = active[first + place]
                    row_scores = lanes.without(lanes.load(scores, place * WIDTH), padding(row_count, panel))
                    if lanes.at_most(row_scores, lists.limits[query]):
                        least[query, block] = min(least[query, block], lanes.smallest(row_scores))
                        admit(lists, query, row_scores, panel, norm, gauge, slacks[query])

    used = 0
    for query in range(len(queries)):
        used += hand_over(lists, query, found[used:])
