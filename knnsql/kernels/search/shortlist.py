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
_MOST_SORTED = 1024  # past this k, a heap is quicker to keep than a sorted list
_FEW = 4  # hits beyond k, which are quicker to list than to rule out


class Shortlists(NamedTuple):
    """Several shortlists, each in its own row of these arrays.

    Attributes:
        best: The k least scores so far, with the greatest first, and then minus infinity.
        limits: The greatest score that a voter can have.
        sizes: How many rows are listed, or GAVE_UP if they did not fit.
        scores, positions: The listed rows. Those past the limit are removed when room is needed.
    """

    k: int
    best: Array
    limits: Array
    sizes: Array
    scores: Array
    positions: Array


def shortlists(count: int, k: int, capacity: int) -> Shortlists:
    """They last until this thread asks for others."""
    room = (count, capacity + WIDTH)
    return Shortlists(
        k,
        np.full((count, (k // WIDTH + 2) * WIDTH), -np.inf, np.float32),
        np.empty(count, np.float32),
        np.empty(count, np.int64),
        scratch("scores", room, np.float32),
        scratch("positions", room, np.int32),
    )


@inlined
def clear(lists: Shortlists, which: int) -> None:
    for place in range(lists.k):
        lists.best[which, place] = _NO_LIMIT
    lists.limits[which], lists.sizes[which] = _NO_LIMIT, 0


@inlined
def admit(lists: Shortlists, which: int, scores: Any, panel: int, norm: Norm, gauge: Gauge, slack: float) -> None:
    """List the rows of a panel that are within the limit, and tighten it."""
    best, size, limit = lists.best[which], lists.sizes[which], lists.limits[which]
    # A list that gave up still tightens its limit, which tells the next attempt where to look.
    gave_up = size == GAVE_UP
    hits, size = lanes.at_most(scores, best[0] if gave_up else limit), max(size, 0)
    if not hits:
        return
    if lanes.count_bits(hits) > lists.k + _FEW:
        hits &= lanes.at_most(scores, _tightened(limit, _kth_least(scores, lists.k), norm, gauge, slack))
    while hits:
        lane = lanes.lowest_bit(hits)
        score = lanes.in_lane(scores, lane)
        lists.scores[which, size], lists.positions[which, size] = score, panel * WIDTH + lane
        if lists.k <= _MOST_SORTED:
            _insert_in_order(best, score)
        elif score < best[0]:
            _replace_greatest(best[: lists.k], score)
        size += 1
        hits &= hits - 1
    lists.sizes[which] = GAVE_UP if gave_up else size
    lists.limits[which] = _tightened(limit, best[0], norm, gauge, slack)

    capacity = lists.scores.shape[1] - WIDTH
    if lists.sizes[which] > capacity and 2 * _prune(lists, which) > capacity:
        lists.sizes[which] = GAVE_UP


@inlined
def _tightened(limit: Any, kth_score: Any, norm: Norm, gauge: Gauge, slack: float) -> Any:
    """The k-th true distance is at most the k-th sketched one plus an error, and a voter's sketch may err too."""
    reach = (root(norm, np.float64(kth_score)) + slack) * gauge.stretch + slack
    return min(np.float32(power(norm, reach)), limit) if reach < gauge.ceiling else limit


@inlined
def _kth_least(scores: Any, k: int) -> Any:
    least = _NO_LIMIT
    for lane in range(WIDTH):
        score = lanes.in_lane(scores, lane)
        score = score if lanes.count_bits(lanes.at_most(scores, score)) >= k else _NO_LIMIT
        least = score if score < least else least
    return least


@inlined
def _insert_in_order(best: Array, score: Any) -> None:
    """Put a score in its place, and push out the greatest. Each score before that place takes the next one's."""
    first = 0
    while True:
        panel, following = lanes.load(best, first), best[np.uint64(first + WIDTH)]
        lanes.store(best, first, lanes.maximum(lanes.minimum(panel, score), lanes.shifted(panel, following)))
        if following <= score:
            return
        first += WIDTH


@helper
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
def _prune(lists: Shortlists, which: int) -> int:
    """Remove the rows past the limit, and count the rest."""
    scores, positions, limit, kept = lists.scores[which], lists.positions[which], lists.limits[which], 0
    for place in range(lists.sizes[which]):
        score = scores[place]
        scores[kept], positions[kept] = score, positions[place]
        kept += score <= limit
    lists.sizes[which] = kept
    return kept


@helper
def hand_over(lists: Shortlists, which: int, found: Array) -> int:
    """Write the positions within a list's limit, and count them. One that gave up has none.

    They go nearest first unless they are many, so that their exact distances need little sorting.
    """
    if lists.sizes[which] == GAVE_UP:
        return 0
    size = _prune(lists, which)
    scores = lists.scores[which, :size]
    for place in range(size):
        rank, score = place, scores[place]
        if size <= _MOST_RANKED:
            # Counting takes more steps than sorting, but they are vector instructions with no branch.
            rank = 0
            for other in range(size):
                rank += (scores[other] < score) | ((scores[other] == score) & (other < place))
        found[np.uint64(rank)] = lists.positions[which, place]
    return size
