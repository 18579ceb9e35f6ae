"""The rows that may be among a query's k nearest, given the error of the sketch."""

from typing import Any, NamedTuple

import numpy as np

from knnsql.kernels.search import lanes
from knnsql.kernels.search.compiling import helper, inlined
from knnsql.kernels.search.lanes import WIDTH
from knnsql.kernels.search.norms import Norm, power, root
from knnsql.kernels.search.sketch import Gauge
from knnsql.kernels.search.space import Array
from knnsql.kernels.search.storage import scratch

# Admits every row but those of another group, whose scores are infinite.
_NO_LIMIT = np.finfo(np.float32).max
GAVE_UP = -1
_MOST_RANKED = 400


class Shortlists(NamedTuple):
    """Several shortlists, each in its own row of these arrays.

    Attributes:
        best: The k least scores so far, as a heap with the greatest first.
        limits: The greatest score that a voter can have.
        sizes: How many rows are listed, or GAVE_UP if they did not fit.
        scores, positions: The listed rows. Those past the limit are removed when room is needed.
    """

    best: Array
    limits: Array
    sizes: Array
    scores: Array
    positions: Array


def shortlists(count: int, k: int, capacity: int) -> Shortlists:
    """They last until this thread asks for others."""
    room = (count, capacity + WIDTH)
    return Shortlists(
        np.empty((count, k), np.float32),
        np.empty(count, np.float32),
        np.empty(count, np.int64),
        scratch("scores", room, np.float32),
        scratch("positions", room, np.int32),
    )


@inlined
def clear(lists: Shortlists, which: int) -> None:
    for place in range(lists.best.shape[1]):
        lists.best[which, place] = _NO_LIMIT
    lists.limits[which], lists.sizes[which] = _NO_LIMIT, 0


@inlined
def admit(lists: Shortlists, which: int, scores: Any, panel: int, norm: Norm, gauge: Gauge, slack: float) -> None:
    """List the rows of a panel that are within the limit. The nearest go first, to tighten it for the others."""
    best, size, limit = lists.best[which], lists.sizes[which], lists.limits[which]
    # A list that gave up still tightens its limit, which tells the next attempt where to look.
    gave_up = size == GAVE_UP
    hits, size = lanes.at_most(scores, best[0] if gave_up else limit), max(size, 0)
    while hits:
        score = lanes.smallest(lanes.without(scores, ~hits))
        lane = lanes.lowest_bit(lanes.at_most(scores, score) & hits)
        lists.scores[which, size], lists.positions[which, size] = score, panel * WIDTH + lane
        size += 1
        if score < best[0]:
            _replace_greatest(best, score)
            # The k-th true distance is at most the k-th sketched one plus an error, and a voter's sketch may err too.
            reach = (root(norm, np.float64(best[0])) + slack) * gauge.stretch + slack
            limit = np.float32(power(norm, reach)) if reach < gauge.ceiling else limit
        hits &= lanes.at_most(scores, limit) & ~(1 << lane)
    lists.sizes[which], lists.limits[which] = GAVE_UP if gave_up else size, limit

    capacity = lists.scores.shape[1] - WIDTH
    if size > capacity and 2 * prune(lists, which) > capacity:
        lists.sizes[which] = GAVE_UP


@inlined
def _replace_greatest(heap: Array, score: Any) -> None:
    parent, child = 0, 1
    while child < len(heap):
        child += child + 1 < len(heap) and heap[child + 1] > heap[child]
        if heap[child] <= score:
            break
        heap[parent] = heap[child]
        parent, child = child, 2 * child + 1
    heap[parent] = score


@helper
def prune(lists: Shortlists, which: int) -> int:
    """Remove the rows past the limit, and count the rest."""
    scores, positions, limit, kept = lists.scores[which], lists.positions[which], lists.limits[which], 0
    for place in range(lists.sizes[which]):
        score = scores[place]
        scores[kept], positions[kept] = score, positions[place]
        kept += score <= limit
    lists.sizes[which] = kept
    return kept


@helper
def copy_in_order(lists: Shortlists, which: int, found: Array) -> None:
    """Write a list's positions, nearest first unless it is long. Their exact distances then need little sorting."""
    size = lists.sizes[which]
    scores = lists.scores[which, :size]
    for place in range(size):
        rank, score = place, scores[place]
        if size <= _MOST_RANKED:
            # Counting takes more steps than sorting, but they are vector instructions with no branch.
            rank = 0
            for other in range(size):
                rank += (scores[other] < score) | ((scores[other] == score) & (other < place))
        found[np.uint64(rank)] = lists.positions[which, place]
